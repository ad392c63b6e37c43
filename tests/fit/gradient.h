/* How the error of a denoised patch changes with each number in a rule. */
#ifndef DN_TESTS_FIT_GRADIENT_H
#define DN_TESTS_FIT_GRADIENT_H

#include "filter/collab_rules.h"
#include "fit/example.h"

struct patch;

/* Room to work in, for examples of up to this many samples a frame, padding included. */
struct patch *patch_new(struct dn_arena *arena, size_t frame_samples);

/* The change in each number that has about the same effect. */
void rule_scales(float scales[DN_RULE_FLOATS]);

/* Denoises a random patch of the example and returns its mean squared error, or 0 if too little of
 * it was covered. gradient, unless NULL, is of that error, in units of rule_scales. */
double patch_error(struct patch *patch, const struct example *e, const struct dn_rule *rule,
                   float gradient[DN_RULE_FLOATS]);

#endif
