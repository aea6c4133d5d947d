import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Messages are queued in the transaction that causes them, and delivered in the background. */
final class Outbox {
    private record Message(long id, String recipient, String text) {}

    static void add(Connection connection, String recipient, String text) throws SQLException {
        Database.update(connection, "INSERT INTO outbox (recipient, message) VALUES (?, ?)", recipient, text);
    }

    static void startPolling() {
        Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(() -> {
            try {
                Database.transaction(Outbox::deliver);
            } catch (SQLException e) {
                System.err.println("outbox: " + e.getMessage()); // the next poll tries again
            }
        }, 0, 500, TimeUnit.MILLISECONDS);
    }

    private static int deliver(Connection connection) throws SQLException {
        List<Message> due = Database.query(connection,
            row -> new Message(row.getLong("id"), row.getString("recipient"), row.getString("message")),
            "SELECT id, recipient, message FROM outbox WHERE sent_at IS NULL ORDER BY id LIMIT 50"
                + " FOR UPDATE SKIP LOCKED");
        for (Message message : due) {
            if (!Main.planted("delivery")) {
                Database.update(connection, "INSERT INTO notices (recipient, message) VALUES (?, ?)",
                    message.recipient(), message.text());
            }
            Database.update(connection, "UPDATE outbox SET sent_at = now() WHERE id = ?", message.id());
        }
        return due.size();
    }
}
