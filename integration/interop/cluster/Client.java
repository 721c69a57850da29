import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDateTime;

/** Drives Connector/J with statements prepared by the client, and then by the server. */
public class Client {
    static void check(Object got, Object want) {
        if (!want.equals(got)) throw new AssertionError("got " + got + ", want " + want);
    }

    public static void main(String[] args) throws SQLException {
        LocalDateTime at = LocalDateTime.of(2026, 1, 2, 3, 4, 5, 6000);
        for (boolean onServer : new boolean[] {false, true}) {
            String url = "jdbc:mysql://" + args[0] + "?user=root&emulateUnsupportedPstmts=false&useServerPrepStmts=" + onServer;
            try (Connection c = DriverManager.getConnection(url)) {
                c.createStatement().execute("CREATE TABLE jdbc (id INT, s STRING, m DECIMAL(6,2), at DATETIME(6), f FLOAT)");
                c.setAutoCommit(false);
                PreparedStatement insert = c.prepareStatement("INSERT INTO jdbc VALUES (?, ?, ?, ?, ?)");
                for (int id = 0; id < 300; id++) {
                    insert.setInt(1, id);
                    insert.setString(2, "it's \u00fc");
                    insert.setBigDecimal(3, new BigDecimal("-1.50"));
                    insert.setObject(4, at);
                    insert.setFloat(5, 0.1f);
                    insert.addBatch();
                }
                insert.executeBatch();
                c.commit();
                PreparedStatement select = c.prepareStatement("SELECT * FROM jdbc WHERE id < ? ORDER BY id");
                check(select.getMetaData().getColumnCount(), 5);
                for (int count : new int[] {0, 1, 300}) {
                    select.setInt(1, count);
                    int seen = 0;
                    for (ResultSet r = select.executeQuery(); r.next(); seen++) {
                        check(r.getInt("id") + r.getString("s") + r.getBigDecimal("m") + r.getFloat("f"), seen + "it's \u00fc-1.500.1");
                        check(r.getObject("at", LocalDateTime.class), at);
                    }
                    check(seen, count);
                }
                check(c.prepareStatement("SHOW BACKENDS").executeQuery().next(), true);
                check(c.getMetaData().getTables(c.getCatalog(), null, "jdbc", null).next(), true);
                check(c.getMetaData().getColumns(c.getCatalog(), null, "jdbc", "m").next(), true);
                c.createStatement().execute("DROP TABLE jdbc");
            }
        }
    }
}
