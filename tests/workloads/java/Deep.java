import java.util.Scanner;

/** Works under -Ddepth calls for the seconds on each line of input, and prints its rounds. */
public class Deep {
    static long sink;

    static long innermostWork(long sum) {
        for (int i = 0; i < 20000; i++)
            sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static long descend(int depth, long seed) {
        return depth > 0 ? descend(depth - 1, seed) + 1 : innermostWork(seed);
    }

    public static void main(String[] arguments) {
        int depth = Integer.getInteger("depth", 40);
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); ) {
            long length = (long)(1e9 * Double.parseDouble(in.nextLine()));
            int rounds = 0;
            for (long end = System.nanoTime() + length; System.nanoTime() < end; rounds++)
                sink = descend(depth, sink);
            System.out.println(rounds);
        }
    }
}
