import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** Each thread waits for good in its own way, and is named after the reason. */
public class Waits {
    static void start(String reason, Callable<?> wait) {
        new Thread(() -> {
            try {
                wait.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, reason).start();
    }

    static synchronized Object enter() {
        return null;
    }

    public static synchronized void main(String[] arguments) throws Exception {
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        start("lock 1", Waits::enter);
        start("lock 2", () -> {
            lock.lock();
            return null;
        });
        start("condition 1", new CompletableFuture<>()::get);
        start("network 1",
              new Socket(silent.getInetAddress(), silent.getLocalPort()).getInputStream()::read);
        start("idle 1", new ServerSocket(0, 1, InetAddress.getLoopbackAddress())::accept);
        Executors.newFixedThreadPool(1, work -> new Thread(work, "idle 2")).submit(() -> {}).get();
        Thread.sleep(200);
        System.out.println("warm");
        Thread.sleep(Long.MAX_VALUE);
    }
}
