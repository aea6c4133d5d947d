import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.SQLException;
import java.time.format.DateTimeFormatter;
import java.util.Date;
import java.util.Locale;
import org.apache.tomcat.util.security.Escape;

/** The bank's pages. Links go through encodeURL, which adds the CSRF nonce, and the session id if cookies are off. */
public class Pages extends DatabaseServlet {
    private static final DateTimeFormatter BOOKED = DateTimeFormatter.ofPattern("d MMM yyyy, HH:mm:ss", Locale.US);

    @Override
    void handle(HttpServletRequest request, HttpServletResponse response) throws IOException, SQLException {
        String user = request.getRemoteUser();
        switch (request.getServletPath()) {
            case "/login" -> page(request, response, login(response));
            case "/login-failed" -> page(request, response, "<p>Wrong name or password.</p>" + login(response));
            case "/account" -> page(request, response, account(request, response));
            case "/audit" -> page(request, response, "<p>Transfers booked: " + Transfer.countFor(user) + "</p>");
            case "/transfer" -> {
                Transfer booked = Transfer.book(user, request.getParameter("to"), request.getParameter("amount"));
                Cookie payee = new Cookie("payee", booked.to());
                payee.setMaxAge((Main.planted("cookie-age") ? 9 : 90) * 24 * 3600);
                response.addCookie(payee);
                response.sendRedirect(response.encodeRedirectURL("/bank/receipt?id=" + booked.id()));
            }
            case "/receipt" -> {
                Transfer t = Transfer.find(user, request.getParameter("id"));
                page(request, response, "<p>Transfer %s of %s was booked on %s. The fee is %s.</p>"
                    .formatted(t.id(), t.amount(), BOOKED.format(t.booked()), t.fee()));
            }
            case "/logout" -> {
                request.getSession().invalidate();
                response.sendRedirect("/bank/index.html");
            }
            default -> response.sendError(404);
        }
    }

    private static String login(HttpServletResponse response) {
        return """
            <form method="post" action="%s">
            <input name="j_username"><input type="password" name="j_password"><button>Sign in</button>
            </form>""".formatted(url(response, "j_security_check"));
    }

    private static String account(HttpServletRequest request, HttpServletResponse response) throws SQLException {
        StringBuilder rows = new StringBuilder();
        for (Transfer t : Transfer.of(request.getRemoteUser())) {
            rows.append("<tr><td><a href=\"%s\">Transfer %d</a><td>%s<td>%s\n"
                .formatted(url(response, "receipt?id=" + t.id()), t.number(), t.amount(), t.valueDate()));
        }
        return """
            <h1>Account of %s</h1>
            <p>This session began on %s.%s</p>
            <table>%s</table>
            <form method="post" action="%s"><input name="to"><input name="amount"><button>Send</button></form>
            """.formatted(request.getRemoteUser(), new Date(request.getSession().getCreationTime()),
                request.isUserInRole("manager") ? " You are a manager." : "", rows, url(response, "transfer"));
    }

    private static void page(HttpServletRequest request, HttpServletResponse response, String content)
            throws IOException {
        String menu = request.getRemoteUser() == null ? "" : """
            <a href="%s">Account</a> <a href="%s">Audit</a>
            <form method="post" action="%s"><button>Sign out</button></form>
            """.formatted(url(response, "account"), url(response, "audit"), url(response, "logout"));
        response.setContentType("text/html;charset=UTF-8");
        response.getWriter().print("""
            <!DOCTYPE html>
            <html><head><title>Harbour Bank</title><link rel="stylesheet" href="/bank/bank.css"></head>
            <body><nav>%s</nav>
            %s
            </body></html>
            """.formatted(menu, content));
    }

    private static String url(HttpServletResponse response, String path) {
        return Escape.htmlElementContent(response.encodeURL("/bank/" + path)).replace("&#47;", "/");
    }
}
