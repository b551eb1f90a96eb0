import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * A local Flink cluster that runs one job for each line of stdin, and answers with a line of timings.
 * A line holds, between tabs: a file of SQL, the lookup table, the output folder, and the seconds after which to cancel.
 */
public final class Cluster {
  private static final int CORES = Runtime.getRuntime().availableProcessors();

  public static void main(String[] args) throws Exception {
    Configuration settings = settings(Path.of(args[0]));
    var shape = new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(CORES).build();
    try (var cluster = new MiniCluster(shape); var requests = new BufferedReader(new InputStreamReader(System.in))) {
      cluster.start();
      System.out.println("ready");
      for (String line; (line = requests.readLine()) != null; ) {
        String[] request = line.split("\t");
        System.gc(); // the last job's garbage is not this one's cost
        long asked = System.currentTimeMillis();
        JobGraph job = plan(settings, Files.readString(Path.of(request[0])), request[1], request[2]);
        cluster.submitJob(job).get();
        await(cluster, job.getJobID(), Long.parseLong(request[3]));
        printTimings(cluster, job.getJobID(), asked);
      }
    }
  }

  private static Configuration settings(Path scratch) {
    Configuration settings = Configuration.fromMap(Map.ofEntries(
        Map.entry("parallelism.default", String.valueOf(CORES)),
        Map.entry("pipeline.object-reuse", "true"),
        Map.entry("state.backend.type", "hashmap"),
        Map.entry("execution.checkpointing.mode", "EXACTLY_ONCE"),
        Map.entry("execution.checkpointing.interval", "30s"),
        Map.entry("execution.checkpointing.dir", scratch.resolve("checkpoints").toUri().toString()),
        Map.entry("restart-strategy.type", "none"),
        Map.entry("io.tmp.dirs", scratch.toString()),
        Map.entry("table.local-time-zone", "UTC"),
        Map.entry("rest.bind-port", "0")));
    for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
        "taskmanager.host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    return settings;
  }

  /** The script's last statement is the query. Those before it declare tables, or are "set KEY = VALUE". */
  private static JobGraph plan(Configuration settings, String script, String lookupTable, String output) {
    var stream = new StreamExecutionEnvironment(new Configuration(settings));
    var tables = StreamTableEnvironment.create(stream);
    tables.createTemporarySystemFunction("table_value", new TableValue(lookupTable));
    String[] statements = script.replaceAll("(?m)^--.*$", "").split(";");
    for (int i = 0; i < statements.length - 1; i++) {
      String[] words = statements[i].strip().split(" ");
      if (words[0].equals("set")) {
        tables.getConfig().set(words[1], words[3]);
      } else {
        tables.executeSql(statements[i]);
      }
    }
    Table query = tables.sqlQuery(statements[statements.length - 1]);
    var columns = Schema.newBuilder().fromRowDataType(query.getResolvedSchema().toSourceRowDataType()).build();
    var files = TableDescriptor.forConnector("filesystem").schema(columns).option("path", output).format(UpsertJson.NAME)
        .option(UpsertJson.NAME + ".timestamp-format.standard", "ISO-8601").build();
    tables.createStatementSet().addInsert(files, query).attachAsDataStream();
    return stream.getStreamGraph().getJobGraph();
  }

  private static void await(MiniCluster cluster, JobID job, long seconds) throws Exception {
    var result = cluster.requestJobResult(job);
    try {
      result.get(seconds, TimeUnit.SECONDS).toJobExecutionResult(Cluster.class.getClassLoader()); // throws a job's failure
    } catch (TimeoutException warmEnough) {
      cluster.cancelJob(job);
      result.get();
    }
  }

  /** Prints the seconds of planning and deployment, and those from the first running task to the last commit. */
  private static void printTimings(MiniCluster cluster, JobID job, long asked) throws Exception {
    var graph = cluster.getArchivedExecutionGraph(job).get();
    long ended = graph.getStatusTimestamp(graph.getState());
    long running = ended;
    for (var task : graph.getAllExecutionVertices()) {
      long since = task.getStateTimestamp(ExecutionState.RUNNING);
      if (since > 0) {
        running = Math.min(running, since);
      }
    }
    System.out.println((running - asked) / 1e3 + " " + (ended - running) / 1e3 + " " + (graph.getState() == JobStatus.FINISHED));
  }
}
