/* The non-local means search on the CPU, for any rule that weighs patches. */
#ifndef DN_BACKEND_CPU_NLM_SEARCH_H
#define DN_BACKEND_CPU_NLM_SEARCH_H

#include "backend/cpu.h"
#include "backend/cpu/rows.h"
#include "kernel/nlm.h"

enum {
    DN_NLM_TILE_WIDTH = 240,
    DN_NLM_TILE_HEIGHT = 64,
    DN_NLM_REACH = DN_NLM_MAX_PATCH_RADIUS + DN_NLM_MAX_SEARCH_RADIUS,
    DN_NLM_PITCH = DN_NLM_TILE_WIDTH + 2 * DN_NLM_REACH + 32,
    /* Words from one channel of a staged tile to the next. */
    DN_NLM_AREA = (DN_NLM_TILE_HEIGHT + 2 * DN_NLM_REACH) * DN_NLM_PITCH,
    DN_NLM_TERMS = 8 /* candidates that are added to a row's sums in one pass */
};

/* Weights and values are 32-bit words: floats or integers, as the rule likes. Rows are readable,
 * and sums writable, up to a multiple of 16 samples. */
struct dn_nlm_terms {
    const void *weight[DN_NLM_TERMS];
    const void *value[DN_NLM_TERMS]; /* of the first channel */
};

struct dn_nlm_rule {
    bool mirror, float_values;
    size_t sums_bytes; /* for a row of a tile; they start as zeros */
    /* A patch's distance is a[x] + b[x] + c[x]. */
    void (*weigh)(const void *args, const int32_t *a, const int32_t *b, const int32_t *c,
                  void *weights, int count);
    void (*gather)(const struct dn_nlm_terms *terms, int channels, void *sums, int count);
    void (*finish)(const void *args, const void *sums, int channel, const uint16_t *own,
                   uint16_t *out, int count);
};

/* What lies past a row's end means nothing, and may wrap. */
DN_INLINE int32_t dn_nlm_add(int32_t a, int32_t b, int32_t c)
{
    return (int32_t)((uint32_t)a + (uint32_t)b + (uint32_t)c);
}

/* args is handed to the rule. */
void DN_CPU(nlm_search)(struct dn_stream *stream, const struct dn_nlm_search *search,
                        const struct dn_nlm_rule *rule, const void *args);

#endif
