import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.hadoop.ha.ActiveStandbyElector;
import org.apache.hadoop.thirdparty.protobuf.CodedOutputStream;
import org.apache.zookeeper.ZooDefs;

/**
 * Hadoop's own elector with no NameNode behind it: {@code Elector SERVERS PATH NAMENODE HOST}.
 *
 * <p>Port 9870 answers with the NameNode's id: 200 while it is active, and otherwise 405, as {@code /isActive} does.
 */
public final class Elector implements ActiveStandbyElector.ActiveStandbyElectorCallback {
    private volatile boolean active;

    private Elector() {}

    @Override
    public void becomeActive() {
        active = true;
    }

    @Override
    public void becomeStandby() {
        active = false;
    }

    @Override
    public void enterNeutralMode() {}

    @Override
    public void notifyFatalError(String message) {
        System.err.println(message);
        System.exit(1);
    }

    @Override
    public void fenceOldActive(byte[] old) {}

    /** The message ActiveNodeInfo, which only HDFS's server jar has a class for. */
    private static byte[] nodeInfo(String namenode, String host) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        CodedOutputStream message = CodedOutputStream.newInstance(bytes);
        message.writeString(1, "mycluster");
        message.writeString(2, namenode);
        message.writeString(3, host);
        message.writeInt32(4, 8020);
        message.writeInt32(5, 8019);
        message.flush();
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        Elector node = new Elector();
        HttpServer server = HttpServer.create(new InetSocketAddress(9870), 0);
        server.createContext("/", exchange -> {
            byte[] body = args[2].getBytes(StandardCharsets.UTF_8);
            exchange.sendResponseHeaders(node.active ? 200 : 405, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();

        ActiveStandbyElector elector =
                new ActiveStandbyElector(args[0], 10_000, args[1], ZooDefs.Ids.OPEN_ACL_UNSAFE, List.of(), node, 3, null);
        elector.ensureParentZNode();
        elector.joinElection(nodeInfo(args[2], args[3]));
    }
}
