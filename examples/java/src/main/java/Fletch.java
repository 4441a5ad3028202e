import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.ptr.PointerByReference;
import java.io.IOException;
import java.util.Map;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;

/** A connection to a database in this process. Results arrive through Arrow's C stream interface, uncopied. */
public final class Fletch implements AutoCloseable {
    @Structure.FieldOrder({"status", "sqlOffset", "message", "hint"})
    public static final class Failure extends Structure {
        public int status;
        public int sqlOffset;
        public byte[] message = new byte[1024];
        public byte[] hint = new byte[256];
    }

    /** The part of fletch.h that is needed here. */
    private interface Api extends Library {
        int fletch_open(String path, PointerByReference database, Failure failure);

        void fletch_close(Pointer database);

        int fletch_connect(Pointer database, PointerByReference connection, Failure failure);

        void fletch_disconnect(Pointer connection);

        int fletch_query(Pointer connection, String sql, Pointer stream, Failure failure);
    }

    private static final Api API = Native.load("fletch", Api.class, Map.of(Library.OPTION_STRING_ENCODING, "UTF-8"));

    private final Failure failure = new Failure();
    private Pointer connection;

    public Fletch() throws IOException {
        var database = new PointerByReference();
        var opened = new PointerByReference();
        check(API.fletch_open(null, database, failure));
        try {
            check(API.fletch_connect(database.getValue(), opened, failure));
        } finally {
            API.fletch_close(database.getValue()); // It lives on for as long as the connection.
        }
        connection = opened.getValue();
    }

    public ArrowReader query(String sql, BufferAllocator allocator) throws IOException {
        try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
            check(API.fletch_query(connection, sql, new Pointer(stream.memoryAddress()), failure));
            return Data.importArrayStream(allocator, stream);
        }
    }

    @Override
    public void close() {
        API.fletch_disconnect(connection);
        connection = null;
    }

    private void check(int status) throws IOException {
        if (status != 0) {
            throw new IOException(Native.toString(failure.message, "UTF-8"));
        }
    }
}
