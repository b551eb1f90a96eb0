package archive

const (
	// ParquetRows is how many rows are encoded or decoded at a time.
	ParquetRows = 128
	// ParquetBuffers is about how many the library keeps for one file: one for each column.
	ParquetBuffers = 16
)

// ParquetRow has text as text, for queries. What is not UTF-8 goes in a column
// of its own. Times are in microseconds, since not all readers take nanoseconds.
type ParquetRow struct {
	Partition int32           `parquet:"partition"`
	Offset    int64           `parquet:"offset,delta"`
	Seq       int64           `parquet:"seq,delta"`
	Key       *string         `parquet:"key,optional"`
	Time      int64           `parquet:"time,timestamp(microsecond)"`
	Arrived   int64           `parquet:"arrived,timestamp(microsecond)"`
	Headers   []ParquetHeader `parquet:"headers,list"`
	Body      *string         `parquet:"body,optional"`

	TimeNanos    int32   `parquet:"time_nanos"`
	KeyBytes     []byte  `parquet:"key_bytes,optional"`
	BodyBytes    []byte  `parquet:"body_bytes,optional"`
	ExactHeaders *string `parquet:"headers_base64,optional"`
}

// ParquetHeader is a header whose name and value are text.
type ParquetHeader struct {
	Name  string `parquet:"name"`
	Value string `parquet:"value"`
}
