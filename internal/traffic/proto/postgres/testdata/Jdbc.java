// Usage: java -cp postgresql.jar Jdbc.java URL CONNECTIONS. Prints all that it sees.
import java.math.BigDecimal;
import java.net.URI;
import java.sql.*;
import java.time.*;
import java.util.*;

public class Jdbc {
    static final List<Connection> connections = new ArrayList<>();
    static int turn;

    static Connection next() {
        return connections.get(turn++ % connections.size());
    }

    static void print(ResultSet rows) throws SQLException {
        while (rows.next()) {
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                Object value = rows.getObject(i);
                if (value instanceof java.sql.Array array) {
                    value = array.getArray();
                }
                System.out.print(Arrays.deepToString(new Object[] {value}));
            }
            System.out.println();
        }
    }

    public static void main(String[] args) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("Asia/Kolkata"));
        URI url = new URI(args[0]);
        String[] user = url.getUserInfo().split(":");
        int size = Integer.parseInt(args[1]);
        for (int i = 0; i < size; i++) {
            String location = "jdbc:postgresql://127.0.0.1:" + url.getPort() + url.getPath() + "?sslmode=require";
            connections.add(DriverManager.getConnection(location, user[0], user[1]));
        }
        for (int i = 0; i < 12; i++) {
            try (PreparedStatement s = next().prepareStatement(
                    "INSERT INTO orders (name, total, paid, weight, placed, tags, data, token, raw, mood, count)"
                        + " VALUES (?, ?, ?, ?, ?, ?, ?::jsonb, ?, ?, ?::mood, ?)", new String[] {"id"})) {
                s.setString(1, "n" + i);
                s.setBigDecimal(2, new BigDecimal("1234567.8900").movePointLeft(i));
                s.setBoolean(3, i % 2 == 0);
                s.setDouble(4, Math.pow(10, 3 * i - 9) / 3);
                s.setTimestamp(5, new Timestamp(1700000000120L + i));
                s.setArray(6, s.getConnection().createArrayOf("text", new String[] {"a b", null}));
                s.setString(7, "{\"total\": " + i + "}");
                s.setObject(8, new UUID(i, i));
                s.setBytes(9, new byte[] {0, -1, (byte) i});
                s.setString(10, "glad");
                s.setInt(11, i);
                s.executeUpdate();
                print(s.getGeneratedKeys());
            }
            try (PreparedStatement s = next().prepareStatement(
                    "SELECT *, placed::date, placed::time, placed::timestamp, weight::real, ARRAY[id, 2]"
                        + " FROM orders WHERE id = ? AND placed < ?")) {
                s.setLong(1, i + 1);
                s.setObject(2, OffsetDateTime.parse("2030-01-01T00:00:00+02:00"));
                print(s.executeQuery());
            }
            System.out.println(next().isValid(60));
        }
        for (int failing : new int[] {-1, 150}) {
            Connection c = next();
            c.setAutoCommit(false);
            try (PreparedStatement s = c.prepareStatement("UPDATE orders SET count = ?, placed = ? WHERE id = 1")) {
                for (int i = 0; i < 300; i++) {
                    s.setInt(1, i == failing ? -1 : i);
                    s.setTimestamp(2, new Timestamp(1700000000000L + i));
                    s.addBatch();
                }
                System.out.println(Arrays.stream(s.executeBatch()).sum());
                c.commit();
            } catch (SQLException e) {
                System.out.println(e.getSQLState());
                c.rollback();
            }
            c.setAutoCommit(true);
        }
        Connection c = next();
        c.setAutoCommit(false);
        c.setReadOnly(true);
        try (PreparedStatement s = c.prepareStatement("SELECT id, name FROM orders ORDER BY id");
                PreparedStatement other = c.prepareStatement("SELECT name FROM orders WHERE id = ?")) {
            s.setFetchSize(size + 2);
            for (ResultSet rows = s.executeQuery(); rows.next(); ) {
                other.setInt(1, rows.getInt(1));
                print(other.executeQuery());
            }
            s.setMaxRows(2);
            print(s.executeQuery());
        }
        c.rollback(c.setSavepoint());
        c.commit();
        print(next().getMetaData().getPrimaryKeys(null, null, "orders"));
        for (Connection open : connections) {
            open.close();
        }
    }
}
