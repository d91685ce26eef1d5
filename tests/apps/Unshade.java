import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.commons.ClassRemapper;
import org.apache.xbean.asm9.commons.Remapper;

/**
 * {@code Unshade JAR FOLDER}: copies the classes that use ZooKeeper, and gives it back its own package name.
 *
 * <p>Hadoop's client jar has the elector, built against a renamed ZooKeeper that no jar has.
 */
public final class Unshade {
    private static final String SHADED = "org/apache/hadoop/shaded/org/apache/zookeeper";

    private Unshade() {}

    public static void main(String[] args) throws Exception {
        Remapper names = new Remapper(org.apache.xbean.asm9.Opcodes.ASM9) {
            @Override
            public String map(String name) {
                return name.replace(SHADED, "org/apache/zookeeper");
            }
        };
        try (ZipFile jar = new ZipFile(args[0])) {
            for (ZipEntry entry : Collections.list(jar.entries())) {
                byte[] bytes = jar.getInputStream(entry).readAllBytes();
                if (entry.getName().endsWith(".class") && new String(bytes, StandardCharsets.ISO_8859_1).contains(SHADED)) {
                    ClassWriter copy = new ClassWriter(0);
                    new ClassReader(bytes).accept(new ClassRemapper(copy, names), 0);
                    Path file = Path.of(args[1], entry.getName());
                    Files.createDirectories(file.getParent());
                    Files.write(file, copy.toByteArray());
                }
            }
        }
    }
}
