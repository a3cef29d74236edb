import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Works in a virtual thread, far above the frame in which it began. It needs Java 21. */
public class Virtual {
    static long sink;

    static void work() {
        for (int i = 0; i < 1_000_000; i++)
            sink = sink * 31 + i;
    }

    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        for (int round = 0; ; round++) {
            Thread.yield();
            work();
            if (round == 100)
                System.out.println("warm");
        }
    }

    public static void main(String[] arguments) throws Exception {
        Object pool = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        ((ExecutorService) pool).submit(() -> descend(2000)).get();
    }
}
