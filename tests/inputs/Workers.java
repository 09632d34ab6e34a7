import java.util.*;
import java.util.concurrent.*;
import java.util.function.LongUnaryOperator;

/**
 * Threads that make code hot and then invalidate it, with a new receiver and with a null that the
 * compiled code meets as SIGSEGV. Their garbage forces collections, and so safepoints.
 */
public class Workers {
    static final Map<String, Long> sums = new ConcurrentHashMap<>();

    static long work() {
        List<LongUnaryOperator> steps = List.of(n -> n * 31, n -> n ^ n >>> 3, n -> n + 7);
        long state = 1;
        for (LongUnaryOperator step : steps) {
            for (long i = 1; i <= 100_000; i++) {
                String key = i % 40_000 == 0 ? null : "k" + i % 1009;
                try {
                    state = step.applyAsLong(state + key.length());
                    sums.merge(key, i, Long::sum);
                } catch (NullPointerException expected) {
                    state++;
                }
            }
        }
        return state;
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(3);
        Callable<Long> task = Workers::work;
        for (Future<Long> result : pool.invokeAll(Collections.nCopies(3, task))) {
            System.out.println(result.get());
        }
        pool.shutdown();
        System.out.println(sums.values().stream().mapToLong(sum -> sum).sum());
    }
}
