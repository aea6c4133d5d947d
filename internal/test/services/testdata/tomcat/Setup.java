import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/** Creates the tables and the first users. */
public class Setup {
    public static void main(String[] args) throws Exception {
        Database.update(Files.readString(Path.of("schema.sql")));
        for (String user : List.of("ann", "bob", "cat")) {
            String hash = Main.credentials().mutate(System.getenv(user.toUpperCase(Locale.ROOT)));
            Database.update("INSERT INTO users VALUES (?, ?)", user, hash);
            Database.update("INSERT INTO user_roles VALUES (?, 'customer')", user);
        }
        Database.update("INSERT INTO user_roles VALUES ('ann', 'manager')");
        Database.POOL.close();
    }
}
