#include "symbols/source_evidence.h"

#include "symbols/symbolizer_private.h"

void source_evidence_clear(SourceEvidence *evidence)
{
    g_clear_pointer(&evidence->definitions, g_array_unref);
}

static int64_t earlier_known(int64_t left, int64_t right)
{
    return left && right ? MIN(left, right) : left + right;
}

SourceEvidence source_evidence_gather(const BuiltCode *code, const char *path)
{
    const Profile *profile = code->profile;
    const Location *place = profile_location(profile, code->location);
    const Module *module = profile_module(profile, place->module);
    SourceEvidence evidence = {
        .built_by_ns =
            earlier_known(recorded_run_of(profile).end_ns, kept_build_time(profile, module)),
    };
    g_autoptr(Binary) binary =
        code->symbolizer ? symbolizer_binary_of(code->symbolizer, profile, place->module) : NULL;
    DebugInfo *info = binary ? binary_debug_info(binary) : NULL;
    uint64_t address;
    if (info && binary_address(binary, module, place->offset, &address)) {
        evidence.built_by_ns = earlier_known(evidence.built_by_ns, binary_built_by_ns(binary));
        debug_info_describe_source(info, address, path, &evidence);
    }
    return evidence;
}

static bool has_md5(GBytes *content, const uint8_t *expected)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, g_bytes_get_data(content, NULL), (gssize)g_bytes_get_size(content));
    uint8_t md5[MD5_SIZE];
    g_checksum_get_digest(checksum, md5, &(size_t){sizeof md5});
    return memcmp(md5, expected, sizeof md5) == 0;
}

/*
 * A definition's line need not spell its name: a macro may make it, and a qualified name may start
 * there and go on. But it is no blank line, comment or plain statement.
 */
static bool may_define(char *line, const char *name)
{
    g_strstrip(line);
    if (strstr(line, name) || strpbrk(line, "()") || g_ascii_isupper(*line))
        return true;
    return *line && !strchr("/*{}#", *line) && !g_str_has_suffix(line, ";");
}

static bool has_moved_definition(const GArray *definitions, GBytes *content)
{
    g_autofree char *text = g_strndup(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    g_auto(GStrv) lines = g_strsplit_set(text, strchr(text, '\n') ? "\n" : "\r", -1);
    size_t count = g_strv_length(lines);
    for (size_t i = 0; i < definitions->len; i++) {
        const Definition *definition = &g_array_index(definitions, Definition, i);
        if (definition->line > count || !may_define(lines[definition->line - 1], definition->name))
            return true;
    }
    return false;
}

SourceMatch source_evidence_judge(const SourceEvidence *evidence, GBytes *content,
                                  int64_t written_ns)
{
    if (evidence->has_md5)
        return has_md5(content, evidence->md5) ? SOURCE_AS_BUILT : SOURCE_DIFFERS;
    size_t size = g_bytes_get_size(content);
    if (evidence->size && evidence->size != size)
        return SOURCE_DIFFERS;
    if (!evidence->built_by_ns || written_ns <= evidence->built_by_ns)
        return SOURCE_AS_BUILT;
    return evidence->definitions && size > 0 && has_moved_definition(evidence->definitions, content)
               ? SOURCE_DIFFERS
               : SOURCE_NEWER;
}
