import java.io.IOException;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;

/** Prints the ten map cells with the most school buildings, from Parquet files of OpenStreetMap ways. */
public final class CountSchools {
    private static final String QUERY =
            """
            SELECT cell, count(*) AS n FROM read_parquet('%s')
            WHERE closed AND (tags['building'] = 'school' OR (tags['building'] IS NOT NULL AND tags['amenity'] = 'school'))
            GROUP BY cell ORDER BY n DESC, cell LIMIT 10
            """;

    public static void main(String[] arguments) {
        if (arguments.length != 1) {
            System.err.println("usage: java -Djna.library.path=FOLDER_OF_LIBFLETCH -jar count-schools.jar WAYS");
            System.exit(2);
        }
        try (var allocator = new RootAllocator();
                var fletch = new Fletch();
                ArrowReader reader = fletch.query(QUERY.formatted(arguments[0].replace("'", "''")), allocator)) {
            VectorSchemaRoot batch = reader.getVectorSchemaRoot();
            while (reader.loadNextBatch()) {
                for (int row = 0; row < batch.getRowCount(); row++) {
                    System.out.println(batch.getVector("cell").getObject(row) + "\t" + batch.getVector("n").getObject(row));
                }
            }
        } catch (IOException failure) {
            System.err.println(failure.getMessage());
            System.exit(1);
        }
    }
}
