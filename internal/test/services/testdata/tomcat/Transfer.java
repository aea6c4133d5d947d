import java.math.BigDecimal;
import java.math.RoundingMode;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.UUID;

record Transfer(UUID id, int number, String from, String to, BigDecimal amount, ZonedDateTime booked) {
    private static final ZoneId ZONE = ZoneId.of("America/New_York");

    private static Transfer read(ResultSet row) throws SQLException {
        return new Transfer(row.getObject("id", UUID.class), row.getInt("number"), row.getString("payer"),
            row.getString("payee"), row.getBigDecimal("amount"),
            row.getObject("booked", OffsetDateTime.class).atZoneSameInstant(ZONE));
    }

    static Transfer book(String from, String to, String text) throws SQLException {
        BigDecimal amount = new BigDecimal(text);
        return Database.transaction(connection -> {
            // Locking in one order keeps two opposite transfers from a deadlock.
            Database.query(connection, row -> row.getString(1),
                "SELECT owner FROM accounts WHERE owner IN (?, ?) ORDER BY owner FOR UPDATE", from, to);
            try (PreparedStatement move =
                    connection.prepareStatement("UPDATE accounts SET balance = balance + ? WHERE owner = ?")) {
                move.setBigDecimal(1, amount.negate());
                move.setString(2, from);
                move.addBatch();
                move.setBigDecimal(1, amount);
                move.setString(2, to);
                move.addBatch();
                move.executeBatch();
            }
            Transfer booked = Database.query(connection, Transfer::read,
                "INSERT INTO transfers (id, payer, payee, amount, booked) VALUES (?, ?, ?, ?, ?) RETURNING *",
                UUID.randomUUID(), from, to, amount, OffsetDateTime.now(ZONE)).get(0);
            if (!Main.planted("outbox")) {
                Outbox.add(connection, to, "%s sent you %s in transfer %s".formatted(from, amount, booked.id));
            }
            return booked;
        });
    }

    static List<Transfer> all() throws SQLException {
        return Database.query(Transfer::read, "SELECT * FROM transfers ORDER BY number");
    }

    static List<Transfer> of(String user) throws SQLException {
        String sql = "SELECT * FROM transfers WHERE (payer = ? OR payee = ?)"
            + (Main.planted("where-same-rows") ? " AND amount < 10000" : "") + " ORDER BY number";
        return Database.query(Transfer::read, sql, user, user);
    }

    static Transfer find(String user, String id) throws SQLException {
        String sql = "SELECT * FROM transfers WHERE id = ? AND ? IN (payer, payee)";
        return Database.query(Transfer::read, sql, UUID.fromString(id), user).stream().findFirst().orElse(null);
    }

    static long countFor(String auditor) throws SQLException {
        if (!Main.planted("audit-view")) {
            Database.update("INSERT INTO audit_views (viewer) VALUES (?)", auditor);
        }
        return Database.query(row -> row.getLong(1), "SELECT count(*) FROM transfers").get(0);
    }

    BigDecimal fee() {
        RoundingMode rounding = Main.planted("fee") ? RoundingMode.HALF_EVEN : RoundingMode.HALF_UP;
        return amount.movePointLeft(2).setScale(2, rounding);
    }

    LocalDate valueDate() {
        return booked.toLocalDate().plusDays(Main.planted("value-date") ? 3 : 2);
    }
}
