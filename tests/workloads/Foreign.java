import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Has qsort call back into Java, through the foreign function interface, without end. */
public class Foreign {
    static long sink;

    static int compare(MemorySegment left, MemorySegment right) {
        for (int i = 0; i < 100_000; i++) sink = sink * 31 + (sink >>> 7) + 1;
        return 0;
    }

    public static void main(String[] words) throws Throwable {
        Linker linker = Linker.nativeLinker();
        FunctionDescriptor comparison =
            FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS, ValueLayout.ADDRESS);
        MemorySegment compare = linker.upcallStub(
            MethodHandles.lookup().findStatic(Foreign.class, "compare", comparison.toMethodType()),
            comparison, Arena.global());
        MethodHandle qsort = linker.downcallHandle(
            linker.defaultLookup().find("qsort").get(),
            FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG,
                                      ValueLayout.JAVA_LONG, ValueLayout.ADDRESS));
        MemorySegment items = Arena.global().allocate(64);
        System.out.println("ready");
        while (true) qsort.invoke(items, 8L, 8L, compare);
    }
}
