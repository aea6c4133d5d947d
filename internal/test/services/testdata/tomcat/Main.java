import java.security.NoSuchAlgorithmException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.apache.catalina.Context;
import org.apache.catalina.CredentialHandler;
import org.apache.catalina.realm.DataSourceRealm;
import org.apache.catalina.realm.SecretKeyCredentialHandler;
import org.apache.catalina.startup.Tomcat;

public class Main {
    static boolean planted(String change) {
        return List.of(System.getenv().getOrDefault("PLANT", "").split(",")).contains(change);
    }

    static CredentialHandler credentials() throws NoSuchAlgorithmException {
        return new SecretKeyCredentialHandler();
    }

    public static void main(String[] args) throws Exception {
        String state = System.getenv("STATE");
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(state);
        tomcat.setPort(Integer.parseInt(System.getenv("PORT")));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.setAddDefaultWebXmlToWebapp(false); // it would load the JSP engine

        DataSourceRealm realm = new DataSourceRealm() {
            @Override
            protected Connection open() {
                try {
                    return Database.POOL.getConnection();
                } catch (SQLException e) {
                    containerLog.error("no connection for the realm", e);
                    return null;
                }
            }
        };
        realm.setUserTable("users");
        realm.setUserNameCol("user_name");
        realm.setUserCredCol("user_pass");
        realm.setUserRoleTable("user_roles");
        realm.setRoleNameCol("role_name");
        realm.setCredentialHandler(credentials());
        tomcat.getEngine().setRealm(realm);

        for (String name : new String[] {"bank", "api"}) {
            Context context = tomcat.addWebapp("/" + name, System.getenv("APP") + "/" + name);
            context.setUseHttpOnly(Boolean.getBoolean("httponly"));
            Tomcat.addDefaultMimeTypeMappings(context);
        }
        Outbox.startPolling();
        tomcat.start();
        tomcat.getServer().await();
    }
}
