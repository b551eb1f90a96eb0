import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;

/** Looks a key up in a file of keys and values. Flink's file connector has no lookup join, and a plain join would store every event. */
public final class TableValue extends ScalarFunction {
  private final String path;
  private transient Map<String, String> values;

  public TableValue(String path) {
    this.path = path;
  }

  @Override
  public void open(FunctionContext context) throws IOException {
    values = new HashMap<>();
    var json = new ObjectMapper();
    for (String line : Files.readAllLines(Path.of(path))) {
      var row = json.readTree(line);
      values.put(row.get("key").asText(), row.get("value").asText());
    }
  }

  public String eval(String key) {
    return values.get(key);
  }
}
