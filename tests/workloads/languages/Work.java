import java.util.TreeMap;

/** java Work SECONDS: computes in main > outer > inner, and fills a map. */
public class Work {
    static long inner(int n) {
        return n < 2 ? n : inner(n - 1) + inner(n - 2);
    }

    static long outer(int round) {
        TreeMap<Integer, String> rows = new TreeMap<>();
        for (int i = 0; i < 200; i++)
            rows.put(i ^ round, Integer.toString(i));
        return inner(25) + rows.size();
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0])), sum = 0;
        for (int round = 0; System.nanoTime() < end; round++)
            sum += outer(round);
        System.exit(sum == 0 ? 1 : 0);
    }
}
