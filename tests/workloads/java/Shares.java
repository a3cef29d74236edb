import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.LongUnaryOperator;

/** Spends 40, 30, 20 and 10% of its CPU time in four methods, until it is killed. */
public class Shares {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final LongUnaryOperator[] STEPS = {x -> x * 31, x -> x + 7, x -> x ^ x >>> 3};
    static final byte[] FROM = new byte[1 << 16], TO = new byte[1 << 16];
    static long sink, until;
    static Object kept;

    static native long throughC(long value);

    static long calledBack(long value) {
        return fibonacci(12) + value;
    }

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static long inlined(int i, long value) {
        return STEPS[i % 3].applyAsLong(value); // dispatch
    }

    static long dispatch(long value) {
        for (int i = 0; i < 200; i++)
            value = inlined(i, value);
        return value;
    }

    static void calls() {
        for (int i = 0; i < 30; i++)
            sink += dispatch(sink);
    }

    static void recursion() {
        sink += fibonacci(19);
    }

    static void copies() {
        for (int i = 0; i < 20; i++)
            System.arraycopy(FROM, i, TO, 0, FROM.length - i);
        // No more, since an ordinary user gets no samples of the page faults in a new heap.
        kept = new long[10];
    }

    static void natives() {
        for (int i = 0; i < 20; i++)
            sink += throughC(i);
    }

    static void repeat(int milliseconds, Runnable work) {
        until += milliseconds * 1_000_000L;
        while (THREADS.getCurrentThreadCpuTime() < until)
            work.run();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        until = THREADS.getCurrentThreadCpuTime();
        for (int round = 0; ; round++) {
            repeat(28, Shares::calls);
            repeat(21, Shares::recursion);
            repeat(14, Shares::copies);
            repeat(7, Shares::natives);
            if (round == 10)
                System.out.println("warm");
        }
    }
}
