import java.util.List;
import java.util.Random;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.types.DataTypes;

/** Appends rows to a new table of three replicas, once to warm up and once timed, and prints the seconds. */
class FlussLoad {
    public static void main(String[] args) throws Exception {
        GenericRow[] rows = new GenericRow[Integer.parseInt(args[1])];
        Random random = new Random(1);
        for (int id = 0; id < rows.length; id++) {
            byte[] body = new byte[496];
            random.nextBytes(body);
            rows[id] = GenericRow.of((long) id, (long) id, body);
        }
        Configuration config = new Configuration();
        config.setString("bootstrap.servers", args[0]);
        try (Connection connection = ConnectionFactory.createConnection(config)) {
            load(connection, rows);
            System.out.println(load(connection, rows));
        }
        System.exit(0);
    }

    static double load(Connection connection, GenericRow[] rows) throws Exception {
        TablePath path = TablePath.of("fluss", "t" + System.nanoTime());
        Schema schema = Schema.newBuilder().column("id", DataTypes.BIGINT()).column("at", DataTypes.BIGINT()).column("body", DataTypes.BYTES()).build();
        // Random bytes gain nothing from the default compression.
        TableDescriptor descriptor = TableDescriptor.builder().schema(schema).distributedBy(4)
                .property("table.replication.factor", "3").property("table.log.arrow.compression.type", "NONE").build();
        connection.getAdmin().createTable(path, descriptor, false).get();
        var writer = connection.getTable(path).newAppend().createWriter();
        writer.append(rows[0]).get();
        long began = System.nanoTime();
        for (int id = 1; id < rows.length; id++) {
            writer.append(rows[id]);
        }
        writer.flush();
        double seconds = (System.nanoTime() - began) / 1e9;
        var ends = connection.getAdmin().listOffsets(path, List.of(0, 1, 2, 3), new OffsetSpec.LatestSpec()).all().get();
        if (ends.values().stream().mapToLong(Long::longValue).sum() != rows.length) {
            throw new IllegalStateException("the buckets end at " + ends);
        }
        connection.getAdmin().dropTable(path, false).get();
        return seconds;
    }
}
