import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.function.IntBinaryOperator;

/**
 * Loads, compiles, deoptimises and unloads classes of one shape, so that each takes the addresses
 * of another. KindA runs only under fromA, and so on.
 */
public class Churn {
    public static class Kind_ implements IntBinaryOperator {
        int inner(int value, int phase) {
            for (int i = 0; i < 40; i++)
                value = value * 31 + i;
            // A branch that was never taken is compiled as a trap.
            return phase == 1 ? value + 1 : phase == 2 ? value - 1 : value;
        }

        public int applyAsInt(int value, int phase) {
            for (int i = 0; i < 20; i++)
                value += inner(value, phase);
            return value;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static int sink;

    static void run(IntBinaryOperator kind, int calls) {
        for (int i = 0; i < calls; i++)
            sink += kind.applyAsInt(i, 3 * i / calls);
    }

    static void fromA(IntBinaryOperator kind, int calls) { run(kind, calls); }
    static void fromB(IntBinaryOperator kind, int calls) { run(kind, calls); }
    static void fromC(IntBinaryOperator kind, int calls) { run(kind, calls); }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Churn.class.getResourceAsStream("Churn$Kind_.class").readAllBytes();
        String model = new String(bytes, StandardCharsets.ISO_8859_1);
        Random random = new Random(1);
        for (int round = 0; ; round++) {
            char letter = (char) ('A' + random.nextInt(3));
            bytes = model.replace("Kind_", "Kind" + letter).getBytes(StandardCharsets.ISO_8859_1);
            Object made = new Loader().define(bytes).getConstructor().newInstance();
            int calls = 4000 << random.nextInt(6);
            if (letter == 'A')
                fromA((IntBinaryOperator) made, calls);
            else if (letter == 'B')
                fromB((IntBinaryOperator) made, calls);
            else
                fromC((IntBinaryOperator) made, calls);
            made = null;
            System.gc();
            if (round == 10)
                System.out.println("warm");
        }
    }
}
