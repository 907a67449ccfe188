#pragma once

// All of lamina. These headers need a C++20 compiler and nothing else.

#include "lamina/benchmark.h"
#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/error.h"
#include "lamina/fit_all.h"
#include "lamina/layers.h"
#include "lamina/loss.h"
#include "lamina/matrix.h"
#include "lamina/metrics.h"
#include "lamina/model.h"
#include "lamina/optimizer.h"
#include "lamina/predictor.h"
#include "lamina/recipe.h"
#include "lamina/schedule.h"
#include "lamina/schema.h"
#include "lamina/scores.h"
#include "lamina/table.h"
#include "lamina/trainer.h"
#include "lamina/verify.h"
#include "lamina/version.h"
