import java.time.*;
import java.time.format.*;
import java.util.*;

/** Prints each argument, in Unix milliseconds, in the usual formats. */
class Formats {
    public static void main(String[] args) {
        var out = new java.io.PrintStream(System.out, true, java.nio.charset.StandardCharsets.UTF_8);
        for (String arg : args) {
            long millis = Long.parseLong(arg);
            var d = Instant.ofEpochMilli(millis).atZone(ZoneId.systemDefault());
            var row = new StringJoiner("\t");
            for (Object o : List.of(d, d.toInstant(), d.toOffsetDateTime(), d.toLocalDateTime(), d.toLocalDate(),
                    new Date(millis), new java.sql.Timestamp(millis), d.format(DateTimeFormatter.RFC_1123_DATE_TIME))) {
                row.add(o.toString());
            }
            for (var style : List.of(FormatStyle.SHORT, FormatStyle.MEDIUM, FormatStyle.LONG)) {
                row.add(d.format(DateTimeFormatter.ofLocalizedDateTime(style).withLocale(Locale.US)));
            }
            out.println(row);
        }
    }
}
