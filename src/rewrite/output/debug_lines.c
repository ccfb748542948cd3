#include "rewrite/output/debug_lines.h"

#include "base/order.h"
#include "rewrite/elf/buffer.h"

#include <dwarf.h>

enum { LINE_BASE = -5, LINE_RANGE = 14, OPCODE_BASE = 13 };

typedef struct {
    uint64_t address;
    size_t file;
    int line;
    int column;
    bool is_statement;
    bool ends_prologue;
} Row;

typedef struct {
    Dwarf_Lines *lines; /* by address */
    size_t count;
    GByteArray *out;
    Row written;
} LineWriter;

static void write_header(Dwarf_Files *files, size_t count, GByteArray *out)
{
    static const uint8_t operand_counts[OPCODE_BASE - 1] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    put_number(out, 4, 2);
    size_t header = begin_length(out);
    put_u8(out, 1); /* the shortest instruction */
    put_u8(out, 1); /* operations in an instruction */
    put_u8(out, 1); /* rows are statements at first */
    put_u8(out, (uint8_t)LINE_BASE);
    put_u8(out, LINE_RANGE);
    put_u8(out, OPCODE_BASE);
    put_bytes(out, operand_counts, sizeof operand_counts);
    put_u8(out, 0); /* no folders: the names have them */
    for (size_t i = 0; i < count; i++) {
        const char *name = dwarf_filesrc(files, i, NULL, NULL);
        put_string(out, name && *name ? name : "?");
        put_number(out, 0, 3); /* its folder, time and size */
    }
    put_u8(out, 0);
    end_length(out, header);
}

static void write_extended(GByteArray *out, uint8_t operation, uint64_t operand, size_t size)
{
    put_u8(out, 0);
    put_varint(out, 1 + size);
    put_u8(out, operation);
    put_number(out, operand, size);
}

static void write_row(LineWriter *writer, Row row)
{
    GByteArray *out = writer->out;
    const Row *last = &writer->written;
    if (row.file != last->file) {
        put_u8(out, DW_LNS_set_file);
        put_varint(out, row.file);
    }
    if (row.column != last->column) {
        put_u8(out, DW_LNS_set_column);
        put_varint(out, (unsigned)row.column);
    }
    if (row.is_statement != last->is_statement)
        put_u8(out, DW_LNS_negate_stmt);
    if (row.ends_prologue)
        put_u8(out, DW_LNS_set_prologue_end);
    int64_t lines = (int64_t)row.line - last->line;
    uint64_t bytes = row.address - last->address;
    if (lines < LINE_BASE || lines >= LINE_BASE + LINE_RANGE) {
        put_u8(out, DW_LNS_advance_line);
        put_signed_varint(out, lines);
        lines = 0;
    }
    if (bytes > (UINT8_MAX - OPCODE_BASE) / LINE_RANGE - 1) {
        put_u8(out, DW_LNS_advance_pc);
        put_varint(out, bytes);
        bytes = 0;
    }
    put_u8(out, OPCODE_BASE + (lines - LINE_BASE) + bytes * LINE_RANGE);
    writer->written = row;
}

static uint64_t address_of(const LineWriter *writer, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(writer->lines, index), &address);
    return address;
}

/* False if the row only ends a sequence. */
static bool read_row(const LineWriter *writer, size_t index, Row *row)
{
    Dwarf_Line *line = dwarf_onesrcline(writer->lines, index);
    bool ends_sequence = true;
    Dwarf_Files *files;
    if (dwarf_lineendsequence(line, &ends_sequence) != 0 || ends_sequence ||
        dwarf_line_file(line, &files, &row->file) != 0)
        return false;
    row->file++;
    dwarf_lineno(line, &row->line);
    dwarf_linecol(line, &row->column);
    dwarf_linebeginstatement(line, &row->is_statement);
    dwarf_lineprologueend(line, &row->ends_prologue);
    return true;
}

/* The last of the first `reached` rows gives the line. Those at its address mark statements. */
static void write_rows(LineWriter *writer, const Piece *piece, size_t reached)
{
    size_t first = reached > 0 ? reached - 1 : 0;
    while (first > 0 && address_of(writer, first - 1) == piece->origin->address)
        first--;
    bool has_line = false;
    for (size_t i = first; i < reached; i++) {
        Row row = {.address = piece->address};
        if (!read_row(writer, i, &row))
            continue;
        write_row(writer, row);
        has_line = true;
    }
    if (!has_line)
        write_row(writer, (Row){.address = piece->address, .file = writer->written.file});
}

static void write_sequence(LineWriter *writer, const CodePart *part)
{
    write_extended(writer->out, DW_LNE_set_address, part->code.start, sizeof(uint64_t));
    writer->written = (Row){part->code.start, .file = 1, .line = 1, .is_statement = true};
    size_t previous = SIZE_MAX;
    for (size_t i = 0; i < part->piece_count; i++) {
        uint64_t origin = part->pieces[i].origin->address;
        size_t reached = COUNT_LEADING(row, writer->count, address_of(writer, row) <= origin);
        if (reached != previous)
            write_rows(writer, &part->pieces[i], reached);
        previous = reached;
    }
    put_u8(writer->out, DW_LNS_advance_pc);
    put_varint(writer->out, part->code.end - writer->written.address);
    write_extended(writer->out, DW_LNE_end_sequence, 0, 0);
}

bool debug_lines_write(Dwarf_Die *unit, const GPtrArray *parts, GByteArray *out)
{
    LineWriter writer = {.out = out};
    Dwarf_Files *files;
    size_t file_count;
    if (dwarf_getsrclines(unit, &writer.lines, &writer.count) != 0 ||
        dwarf_getsrcfiles(unit, &files, &file_count) != 0)
        return false;
    size_t table = begin_length(out);
    write_header(files, file_count, out);
    for (size_t i = 0; i < parts->len; i++)
        write_sequence(&writer, parts->pdata[i]);
    end_length(out, table);
    return true;
}
