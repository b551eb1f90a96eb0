import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.RowKind;

/** Flink's JSON format, opened to queries that update their rows. As in Weir, each new version is a line and retractions are not written. */
public final class UpsertJson extends JsonFormatFactory {
  static final String NAME = "upsert-json";

  @Override
  public String factoryIdentifier() {
    return NAME;
  }

  @Override
  public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(DynamicTableFactory.Context context, ReadableConfig options) {
    var json = super.createEncodingFormat(context, options);
    return new EncodingFormat<>() {
      @Override
      public ChangelogMode getChangelogMode() {
        return ChangelogMode.upsert();
      }

      @Override
      public SerializationSchema<RowData> createRuntimeEncoder(DynamicTableSink.Context sink, DataType type) {
        return new Versions(json.createRuntimeEncoder(sink, type));
      }
    };
  }

  private record Versions(SerializationSchema<RowData> json) implements SerializationSchema<RowData> {
    @Override
    public void open(InitializationContext context) throws Exception {
      json.open(context);
    }

    @Override
    public byte[] serialize(RowData row) {
      boolean retracts = row.getRowKind() == RowKind.DELETE || row.getRowKind() == RowKind.UPDATE_BEFORE;
      return retracts ? new byte[0] : json.serialize(row);
    }
  }
}
