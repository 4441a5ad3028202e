import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.List;

/** What a JDBC program does, through Arrow's driver. It takes the server's JDBC URL, and throws at a wrong result. */
public final class JdbcChecks {
    private static void expect(Object wanted, Object found) {
        if (!wanted.equals(found)) {
            throw new AssertionError("expected " + wanted + ", found " + found);
        }
    }

    private static List<String> column(ResultSet rows, int number) throws SQLException {
        try (rows) {
            var values = new ArrayList<String>();
            while (rows.next()) {
                values.add(rows.getString(number));
            }
            return values;
        }
    }

    private static void statementsRunOnce(Statement s) throws SQLException {
        expect(0, s.executeUpdate("CREATE TABLE users (id INT PRIMARY KEY, name TEXT, mood ENUM('sad', 'glad'))"));
        expect(false, s.execute("CREATE VIEW names AS SELECT name FROM users"));
        expect(2, s.executeUpdate("INSERT INTO users VALUES (1, 'Ann', 'glad'), (2, 'Bo', 'sad')"));
        expect(List.of("3"), column(s.executeQuery("INSERT INTO users (id) VALUES (3) RETURNING id AS \"Count\""), 1));
        expect(1, s.executeUpdate("DELETE FROM users WHERE id = 3"));
        expect(List.of("glad", "sad"), column(s.executeQuery("SELECT mood FROM users ORDER BY id"), 1));
        expect(300000, column(s.executeQuery("FROM range(300000)"), 1).size());
    }

    private static void parametersTakeTheirSetters(Connection c) throws SQLException {
        try (PreparedStatement p = c.prepareStatement("INSERT INTO users (id, name) VALUES (?, ?)")) {
            for (int id = 10; id < 13; id++) {
                p.setInt(1, id);
                p.setString(2, "n" + id);
                p.addBatch();
            }
            expect(3, p.executeBatch()[0]);
        }
        try (PreparedStatement p = c.prepareStatement("UPDATE users SET id = ? WHERE name = ?")) {
            p.setInt(1, 20);
            p.setString(2, "n10");
            expect(1, p.executeUpdate());
        }
        try (PreparedStatement p = c.prepareStatement("SELECT name FROM users WHERE id > ? ORDER BY id DESC LIMIT ?")) {
            p.setInt(1, 2);
            p.setInt(2, 2);
            expect(List.of("n10", "n12"), column(p.executeQuery(), 1));
        }
        Object[][] cases = {
            {"BIGINT", 1L << 40, "1099511627776"},
            {"DOUBLE", 1e300, "1e+300"},
            {"BOOLEAN", true, "true"},
            {"DECIMAL(10, 2)", new BigDecimal("12.34"), "12.34"},
            {"BLOB", new byte[] {1, 65}, "\\x01A"},
            {"DATE", Date.valueOf("2020-01-02"), "2020-01-02"},
            {"TIME", Time.valueOf("01:02:03"), "01:02:03"},
            {"TIMESTAMP", Timestamp.valueOf("2020-01-02 03:04:05.678"), "2020-01-02 03:04:05.678"},
            {"TIMESTAMPTZ", Timestamp.valueOf("2020-01-02 03:04:05"), "2020-01-02 03:04:05+00"},
            {"INTERVAL", "3 days", "3 days"},
            {"UUID", "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000001"},
        };
        for (Object[] each : cases) {
            try (PreparedStatement p = c.prepareStatement("SELECT coalesce((?::" + each[0] + ")::TEXT, 'none')")) {
                p.setObject(1, each[1]);
                expect(List.of(each[2]), column(p.executeQuery(), 1));
                p.setNull(1, Types.NULL);
                expect(List.of("none"), column(p.executeQuery(), 1));
            }
        }
    }

    private static void metadataIsWhole(DatabaseMetaData m) throws Exception {
        expect(List.of("names", "users"), column(m.getTables(null, "main", "%", null), 3));
        expect(List.of("INTEGER", "VARCHAR", "VARCHAR"), column(m.getColumns(null, null, "users", null), 6));
        expect(List.of("id"), column(m.getPrimaryKeys(null, null, "users"), 4));
        expect(false, m.supportsTransactions());
        for (var fact : DatabaseMetaData.class.getMethods()) {
            if (fact.getParameterCount() == 0 && fact.getReturnType() != ResultSet.class) {
                fact.invoke(m);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (Connection c = DriverManager.getConnection(arguments[0], "anyone", System.getenv("FLETCH_TOKEN"));
                Statement s = c.createStatement()) {
            statementsRunOnce(s);
            parametersTakeTheirSetters(c);
            metadataIsWhole(c.getMetaData());
        }
        System.out.println("ok");
    }
}
