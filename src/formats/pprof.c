/* pprof's format: a gzipped protocol buffer. Messages that follow one another read as one, so each
 * item is packed as a profile of its own when it first appears. */
#include "counts.h"
#include "exports.h"

#include <symtop/string_pool.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <pprof.pb-c.h>
#include <string.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define GZIP_CHUNK 65536
#define MARKS_MAPPING 1

struct mapped_object {
    struct object *object; /* referenced */
    uint64_t id;
};

struct packer {
    const struct event_info *event;
    bool omits_threads;
    VEC(uint8_t) bytes;
    struct string_pool strings;
    VEC(struct mapped_object) objects;
    struct map mapping_ids; /* by object id, or for scripts by runtime */
    struct map functions;   /* a function's id and its file's, to the id that they were packed as */
    VEC(struct map) locations; /* by the holding function's id: address to location id */
    uint64_t location_count;
    VEC(uint64_t) stack;
    struct count_series counts;
};

#define PROFILE(...)                                                                               \
    (&(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})

static void pack(struct packer *packer, const Pprof__Profile *part)
{
    vec_reserve(&packer->bytes, packer->bytes.count + pprof__profile__get_packed_size(part));
    packer->bytes.count += pprof__profile__pack(part, packer->bytes.items + packer->bytes.count);
}

static int64_t pack_string(struct packer *packer, const char *text)
{
    char *clean = text_cleaned(text);
    size_t known = packer->strings.texts.count;
    uint32_t id = string_pool_add(&packer->strings, clean);
    if (id == known)
        pack(packer, PROFILE(.n_string_table = 1, .string_table = &clean));
    free(clean);
    return id;
}

static int64_t pack_build_id(struct packer *packer, const struct object *object)
{
    const uint8_t *bytes;
    size_t size = object_build_id(object, &bytes);
    char *hex = mem_zalloc(2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        sprintf(hex + 2 * i, "%02x", bytes[i]);
    int64_t id = pack_string(packer, hex);
    free(hex);
    return id;
}

static void pack_mapping(struct packer *packer, const struct object *object, uint64_t id)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT, *list = &mapping;
    mapping.id = id;
    mapping.memory_limit = UINT64_MAX;
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
    if (object) {
        const char *path = object_kind(object) == OBJECT_SCRIPT ? "" : object_path(object);
        mapping.filename = pack_string(packer, *path ? path : object_name(object));
        mapping.build_id = pack_build_id(packer, object);
    }
    pack(packer, PROFILE(.n_mapping = 1, .mapping = &list));
}

static bool is_program(const struct object *object)
{
    const char *name = object_name(object);
    return object_kind(object) == OBJECT_ELF && *name != '[' && !strstr(name, ".so");
}

/* pprof names the profile after its first mapping. Marks have the last. */
static void pack_mappings(struct packer *packer)
{
    for (int programs = 1; programs >= 0; programs--)
        vec_each (mapped, &packer->objects)
            if (is_program(mapped->object) == programs)
                pack_mapping(packer, mapped->object, mapped->id);
    pack_mapping(packer, NULL, MARKS_MAPPING);
}

static uint64_t note_mapping(struct packer *packer, struct object *object)
{
    if (!object)
        return MARKS_MAPPING;
    struct script_function script;
    uint64_t key =
        object_script_function(object, &script) ? ~(uint64_t)script.runtime : object_id(object);
    uint64_t id = map_get(&packer->mapping_ids, key);
    if (!id) {
        id = MARKS_MAPPING + 1 + packer->objects.count;
        object_ref(object);
        vec_push(&packer->objects, (struct mapped_object){object, id});
        map_put(&packer->mapping_ids, key, id);
    }
    return id;
}

/* A function has one file in pprof, so one with lines in several is packed for each. */
static uint64_t pack_function(struct packer *packer, const struct function *function,
                              const char *file)
{
    Pprof__Function packed = PPROF__FUNCTION__INIT, *list = &packed;
    packed.filename = pack_string(packer, file ? file : "");
    uint64_t key = (uint64_t)function->id << 32 | (uint64_t)packed.filename;
    if (!(packed.id = map_get(&packer->functions, key))) {
        packed.id = packer->functions.count + 1;
        map_put(&packer->functions, key, packed.id);
        packed.name = pack_string(packer, function->name);
        pack(packer, PROFILE(.n_function = 1, .function = &list));
    }
    return packed.id;
}

/* The places of the frame's outermost `count` functions, innermost first. */
static void find_places(struct frame frame, size_t count,
                        struct source_place places[MAX_INLINE_DEPTH])
{
    struct source_place all[MAX_INLINE_DEPTH] = {0};
    int found = frame.object ? object_source_places(frame.object, frame.address, all) : 0;
    for (size_t i = 0; i < count; i++)
        places[i] = found >= (int)count ? all[(size_t)found - count + i] : (struct source_place){0};
    struct script_function script;
    if (frame.object && object_script_function(frame.object, &script))
        places[0].file = *script.path ? script.path : script.file;
}

/* The entries are a function and those inlined into it. */
static uint64_t pack_location(struct packer *packer, const struct stack_entry *entries,
                              size_t count)
{
    while (packer->locations.count <= entries->function->id)
        vec_push(&packer->locations, (struct map){0});
    struct map *known = &packer->locations.items[entries->function->id];
    Pprof__Location location = PPROF__LOCATION__INIT, *list = &location;
    location.id = map_get(known, entries->frame.address);
    if (location.id)
        return location.id;
    location.id = ++packer->location_count;
    map_put(known, entries->frame.address, location.id);
    location.mapping_id = note_mapping(packer, entries->frame.object);
    location.address = entries->frame.address;
    Pprof__Line lines[MAX_INLINE_DEPTH], *line_list[MAX_INLINE_DEPTH];
    struct source_place places[MAX_INLINE_DEPTH];
    find_places(entries->frame, count, places);
    for (size_t i = 0; i < count; i++) {
        line_list[i] = &lines[i];
        pprof__line__init(&lines[i]);
        lines[i].function_id =
            pack_function(packer, entries[count - 1 - i].function, places[i].file);
        lines[i].line = places[i].line;
    }
    if (entries->frame.object && object_kind(entries->frame.object) == OBJECT_SCRIPT)
        location.address = 0;
    location.n_line = count;
    location.line = line_list;
    pack(packer, PROFILE(.n_location = 1, .location = &list));
    return location.id;
}

static void pack_locations(struct packer *packer, const struct selected_stack *stack)
{
    packer->stack.count = 0;
    for (size_t end = stack->depth, first; end; end = first) {
        for (first = end - 1; first && end - first < MAX_INLINE_DEPTH; first--)
            if (stack->entries[first].function->kind != FUNCTION_INLINED)
                break;
        uint64_t id = pack_location(packer, stack->entries + first, end - first);
        vec_push(&packer->stack, id);
    }
}

static void pack_sample(void *context, const struct selected_stack *stack)
{
    struct packer *packer = context;
    pack_locations(packer, stack);
    Pprof__Label labels[] = {PPROF__LABEL__INIT, PPROF__LABEL__INIT, PPROF__LABEL__INIT};
    Pprof__Label *label_list[] = {&labels[0], &labels[1], &labels[2]};
    labels[0].key = pack_string(packer, "thread");
    labels[0].str = pack_string(packer, packer->omits_threads ? "" : stack->thread_name);
    labels[1].key = pack_string(packer, "pid");
    labels[1].num = stack->pid;
    labels[2].key = pack_string(packer, "tid");
    labels[2].num = stack->tid;
    int64_t values[] = {(int64_t)counts_next(&packer->counts, stack->amount),
                        (int64_t)stack->amount.weight};

    Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
    sample.n_location_id = packer->stack.count;
    sample.location_id = packer->stack.items;
    sample.n_value = COUNT_OF(values);
    sample.value = values;
    sample.n_label = packer->omits_threads ? 0 : stack->pid < 0 ? 1 : stack->tid < 0 ? 2 : 3;
    sample.label = label_list;
    pack(packer, PROFILE(.n_sample = 1, .sample = &list));
}

static void pack_header(struct packer *packer, const struct report *report,
                        const struct totals *totals)
{
    const struct event_info *event = packer->event;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, weight = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType *types[] = {&count, &weight};
    count.type = pack_string(packer, "samples");
    count.unit = pack_string(packer, "count");
    weight.type = pack_string(packer, event->wall             ? "wall"
                                      : event->weight_is_time ? "cpu"
                                                              : event->name);
    weight.unit = pack_string(packer, event->weight_is_time ? "nanoseconds" : "count");
    char *summary = counts_describe(report, totals),
         *source = source_describe(report, totals->window);
    int64_t comments[] = {pack_string(packer, summary), pack_string(packer, source)};
    size_t comment_count = *source ? 2 : 1;
    free(summary);
    free(source);
    pack(packer, PROFILE(.n_sample_type = COUNT_OF(types), .sample_type = types,
                         .time_nanos = (int64_t)source_of(report, totals->window).started_at,
                         .duration_nanos = (int64_t)totals->sampled_ns, .period_type = &weight,
                         .period = (int64_t)event->period, .n_comment = comment_count,
                         .comment = comments));
}

static void write_gzip(uint8_t *bytes, size_t size, FILE *out)
{
    z_stream stream = {.next_in = bytes};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        mem_checked(NULL);
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t chunk[GZIP_CHUNK];
        size_t left = size - (size_t)(stream.next_in - bytes);
        stream.avail_in = (uInt)MIN(left, GZIP_CHUNK);
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, left > GZIP_CHUNK ? Z_NO_FLUSH : Z_FINISH);
        fwrite(chunk, 1, sizeof chunk - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

static int write_pprof(const struct report *report, FILE *out, struct error *error)
{
    (void)error;
    struct packer packer = {.event = profile_event(report->profile, report->query->event),
                            .omits_threads = report->omits_threads};
    pack_string(&packer, "");
    struct table table;
    query_table(report->profile, report->query, KEY_CPU, &table);
    packer.counts = (struct count_series){.event = packer.event, .whole = table.totals.shown};
    table_free(&table);
    struct totals totals;
    query_stacks(report->profile, report->query, pack_sample, &packer, &totals);
    pack_mappings(&packer);
    pack_header(&packer, report, &totals);
    write_gzip(packer.bytes.items, packer.bytes.count, out);
    vec_each (addresses, &packer.locations)
        map_free(addresses);
    vec_free(&packer.locations);
    vec_free(&packer.stack);
    vec_free(&packer.bytes);
    vec_each (mapped, &packer.objects)
        object_unref(mapped->object);
    vec_free(&packer.objects);
    map_free(&packer.mapping_ids);
    map_free(&packer.functions);
    string_pool_free(&packer.strings);
    return 0;
}

const struct format format_pprof = {.name = "pprof",
                                    .endings = {".pb.gz", ".pprof"},
                                    .binary = true,
                                    .all_frames = true,
                                    .has_lines = true,
                                    .write = write_pprof};
