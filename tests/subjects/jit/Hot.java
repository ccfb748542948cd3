import java.lang.management.ManagementFactory;

/** Usage: java Hot SECONDS */
public class Hot {
    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        double end = threads.getCurrentThreadCpuTime() + Double.parseDouble(arguments[0]) * 1e9;
        fib(30);
        System.out.println("warm");
        while (threads.getCurrentThreadCpuTime() < end) {
            fib(30);
        }
    }
}
