import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.SQLException;

/** Turns the database's errors into responses. */
public abstract class DatabaseServlet extends HttpServlet {
    private static final String CHECK_VIOLATION = "23514";

    abstract void handle(HttpServletRequest request, HttpServletResponse response) throws IOException, SQLException;

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException {
        try {
            handle(request, response);
        } catch (SQLException e) {
            if (!CHECK_VIOLATION.equals(e.getSQLState())) {
                throw new ServletException(e);
            }
            response.sendError(409, "The balance is too low");
        }
    }
}
