import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.SQLException;
import java.time.Instant;
import java.util.List;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import org.w3c.dom.Element;
import org.xml.sax.SAXException;

/** The bank's XML interface. */
public class Api extends DatabaseServlet {
    @Override
    void handle(HttpServletRequest request, HttpServletResponse response) throws IOException, SQLException {
        switch (request.getMethod()) {
            case "GET" -> get(request, response);
            case "POST" -> post(request, response);
            default -> response.sendError(405);
        }
    }

    private void get(HttpServletRequest request, HttpServletResponse response) throws IOException, SQLException {
        String user = request.getRemoteUser();
        if (request.getServletPath().equals("/ledger")) {
            statement(response, Transfer.all());
        } else if (request.getPathInfo() == null) {
            statement(response, Transfer.of(user));
        } else {
            Transfer found = Transfer.find(user, request.getPathInfo().substring(1));
            if (found == null) {
                response.sendError(404, "No transfer at " + request.getRequestURI());
                return;
            }
            send(response, xml(found));
        }
    }

    private void post(HttpServletRequest request, HttpServletResponse response) throws IOException, SQLException {
        Element order;
        try {
            DocumentBuilderFactory parsers = DocumentBuilderFactory.newInstance();
            parsers.setFeature("http://apache.org/xml/features/disallow-doctype-decl", true);
            order = parsers.newDocumentBuilder().parse(request.getInputStream()).getDocumentElement();
        } catch (ParserConfigurationException | SAXException e) {
            response.sendError(400, e.getMessage());
            return;
        }
        String user = request.getRemoteUser();
        Transfer refunded = order.hasAttribute("refunds") ? Transfer.find(user, order.getAttribute("refunds")) : null;
        Transfer booked = refunded == null
            ? Transfer.book(user, order.getAttribute("to"), order.getTextContent())
            : Transfer.book(user, refunded.from(), refunded.amount().toString());
        response.setStatus(201);
        response.setHeader("Location", request.getRequestURL() + "/" + booked.id());
        send(response, xml(booked));
    }

    private static void statement(HttpServletResponse response, List<Transfer> transfers) throws IOException {
        send(response, "<statement xmlns=\"urn:example:bank\" generated=\"%s\">\n%s</statement>"
            .formatted(Instant.now(), String.join("", transfers.stream().map(Api::xml).toList())));
    }

    private static String xml(Transfer t) {
        return """
            <transfer id="%s" number="%d" from="%s" to="%s">
              <amount currency="USD" fee="%s">%s</amount>
              <booked>%s</booked>
              <valueDate>%s</valueDate>
            </transfer>
            """.formatted(t.id(), t.number(), t.from(), t.to(), t.fee(), t.amount(), t.booked().toOffsetDateTime(),
                t.valueDate());
    }

    private static void send(HttpServletResponse response, String xml) throws IOException {
        response.setContentType("application/xml;charset=UTF-8");
        response.getWriter().print("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + xml);
    }
}
