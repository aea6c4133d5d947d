import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.math.BigDecimal;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A customer's limit and notices, and everyone's balances, in plain text. */
public class Accounts extends DatabaseServlet {
    private final Map<String, BigDecimal> cachedLimits = new ConcurrentHashMap<>();

    @Override
    void handle(HttpServletRequest request, HttpServletResponse response) throws IOException, SQLException {
        String user = request.getRemoteUser();
        response.setContentType("text/plain;charset=UTF-8");
        switch (request.getMethod() + " " + request.getServletPath()) {
            case "GET /limit" -> response.getWriter().println(limit(user));
            case "PUT /limit" -> {
                BigDecimal limit = new BigDecimal(request.getReader().readLine());
                Database.update("UPDATE accounts SET transfer_limit = ? WHERE owner = ?", limit, user);
                if (!Main.planted("cache")) {
                    cachedLimits.remove(user);
                }
                response.setStatus(204);
            }
            case "GET /notices" -> {
                String unseen = Main.planted("where") ? "seen" : "NOT seen";
                Database.query(row -> row.getString(1),
                    "SELECT message FROM notices WHERE recipient = ? AND " + unseen + " ORDER BY id", user)
                    .forEach(response.getWriter()::println);
            }
            case "DELETE /notices" -> {
                String sql = "UPDATE notices SET seen = true WHERE recipient = ?";
                Database.transaction(connection -> Database.update(connection, sql, user), Main.planted("rollback"));
                response.setStatus(204);
            }
            case "GET /balances" -> balances().forEach(response.getWriter()::println);
            default -> response.sendError(405);
        }
    }

    private BigDecimal limit(String user) throws SQLException {
        BigDecimal limit = cachedLimits.get(user);
        if (limit == null) {
            String sql = "SELECT transfer_limit FROM accounts WHERE owner = ?";
            limit = Database.query(row -> row.getBigDecimal(1), sql, user).get(0);
            cachedLimits.put(user, limit);
        }
        return limit;
    }

    private static List<String> balances() throws SQLException {
        String sql = "SELECT owner, balance FROM accounts ORDER BY owner";
        List<String> lines = new ArrayList<>();
        for (var account : Database.query(row -> Map.entry(row.getString(1), row.getBigDecimal(2)), sql)) {
            BigDecimal balance = account.getValue();
            if (Main.planted("n-plus-one")) {
                String one = "SELECT balance FROM accounts WHERE owner = ?";
                balance = Database.query(row -> row.getBigDecimal(1), one, account.getKey()).get(0);
            }
            lines.add(account.getKey() + " " + balance);
        }
        return lines;
    }
}
