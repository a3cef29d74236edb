import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.TreeMap;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;

/** A servlet in Jetty, on a loopback port that it prints. */
public class Shop extends HttpServlet {
    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        TreeMap<String, Integer> prices = new TreeMap<>();
        for (int i = 0; i < 40; i++)
            prices.put(String.format("item-%03d", i * 37 % 100), i);
        response.setContentType("text/plain");
        response.getWriter().println(prices.toString().replaceAll("=(\\d+)", ": $1"));
    }

    public static void main(String[] arguments) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        ServletContextHandler context = new ServletContextHandler();
        context.addServlet(Shop.class, "/");
        server.setHandler(context);
        server.start();
        System.out.println(server.getURI().getPort());
    }
}
