import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;

record Transfer(UUID id, int number, String from, String to, BigDecimal amount, ZonedDateTime booked) {
    static final List<Transfer> ALL = new CopyOnWriteArrayList<>();

    static synchronized Transfer book(String from, String to, String amount) {
        ZonedDateTime now = ZonedDateTime.now(ZoneId.of("America/New_York"));
        Transfer transfer = new Transfer(UUID.randomUUID(), ALL.size() + 1, from, to, new BigDecimal(amount), now);
        ALL.add(transfer);
        return transfer;
    }

    static List<Transfer> of(String user) {
        return ALL.stream().filter(t -> t.from.equals(user) || t.to.equals(user)).toList();
    }

    static Transfer find(String user, String id) {
        return of(user).stream().filter(t -> t.id.toString().equals(id)).findFirst().orElse(null);
    }

    BigDecimal fee() {
        RoundingMode rounding = Main.PLANT.equals("fee") ? RoundingMode.HALF_EVEN : RoundingMode.HALF_UP;
        return amount.movePointLeft(2).setScale(2, rounding);
    }

    LocalDate valueDate() {
        return booked.toLocalDate().plusDays(Main.PLANT.equals("value-date") ? 3 : 2);
    }
}
