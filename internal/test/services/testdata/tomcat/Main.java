import org.apache.catalina.Context;
import org.apache.catalina.realm.MemoryRealm;
import org.apache.catalina.realm.MessageDigestCredentialHandler;
import org.apache.catalina.startup.Tomcat;

public class Main {
    static final String PLANT = System.getenv().getOrDefault("PLANT", "");

    public static void main(String[] args) throws Exception {
        String state = System.getenv("STATE");
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(state);
        tomcat.setPort(Integer.parseInt(System.getenv("PORT")));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.setAddDefaultWebXmlToWebapp(false); // it would load the JSP engine

        MessageDigestCredentialHandler digests = new MessageDigestCredentialHandler();
        digests.setAlgorithm("SHA-256");
        MemoryRealm realm = new MemoryRealm();
        realm.setPathname(state + "/tomcat-users.xml");
        realm.setCredentialHandler(digests);
        tomcat.getEngine().setRealm(realm);

        for (String name : new String[] {"bank", "api"}) {
            Context context = tomcat.addWebapp("/" + name, System.getenv("APP") + "/" + name);
            context.setUseHttpOnly(Boolean.getBoolean("httponly"));
            Tomcat.addDefaultMimeTypeMappings(context);
        }
        tomcat.start();
        tomcat.getServer().await();
    }
}
