#pragma once

// What a fragment of code in the docs may use without declaring it. Nothing is linked to these.

#ifdef __cplusplus

#include <lamina/lamina.h>
#include <iostream>

using namespace lamina;

extern Model model;
extern Trainer trainer;
extern Dataset train, validation;

#else

#include <lamina/c_api.h>
#include <stdio.h>

void check(lamina_status status);

extern lamina_model* model;
extern lamina_trainer* trainer;
extern lamina_predictor* predictor;
extern lamina_data train, validation;
extern lamina_span outputs;
extern lamina_matrix gradient;

#endif
