// The header as C99 reads it, and the layout that programs of the first release rely on. Options
// may grow at the end; nothing here may change.

#include "lamina/c_api.h"

#define HOLDS(name, condition) typedef char holds_##name[(condition) ? 1 : -1]
#define LIES_AT(type, member, offset) \
  HOLDS(type##_##member##_moved, offsetof(type, member) == (offset))
#define KEEPS_SIZE(type, bytes) HOLDS(type##_resized, sizeof(type) == (bytes))

KEEPS_SIZE(lamina_status, 4);
KEEPS_SIZE(lamina_matrix, 40);
KEEPS_SIZE(lamina_span, 40);
KEEPS_SIZE(lamina_data, 120);
KEEPS_SIZE(lamina_tensor, 40);
KEEPS_SIZE(lamina_metrics, 32);
KEEPS_SIZE(lamina_epoch, 88);

// Each ends with no padding, where an older program's stray bytes could become a new setting.
LIES_AT(lamina_model_options, seed, 24 - sizeof(uint64_t));
LIES_AT(lamina_optimizer, eps, 72 - sizeof(double));
LIES_AT(lamina_trainer_options, huber_delta, 104 - sizeof(float));
LIES_AT(lamina_fit_options, context, 96 - sizeof(void*));
LIES_AT(lamina_predictor_options, loss, 56 - sizeof(char*));

LIES_AT(lamina_array, remarks, 40);
LIES_AT(lamina_tensors, items, 8);
LIES_AT(lamina_history, stopped, 48);
