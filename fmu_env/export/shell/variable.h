/* One row of the table of variables. */

typedef enum {
    TYPE_Real, TYPE_Float32, TYPE_Float64,
    TYPE_Boolean, TYPE_Integer, TYPE_Int8, TYPE_UInt8, TYPE_Int16, TYPE_UInt16,
    TYPE_Int32, TYPE_UInt32, TYPE_Int64, TYPE_UInt64,
    TYPE_None /* Strings, binaries and clocks, of which a controller has none. */
} Type;

typedef struct {
    const char *name;
    Type type; /* That of its getter and setter. */
    double start, low, high;
} Variable;

static int is_discrete(Type type) { return type >= TYPE_Boolean; }
