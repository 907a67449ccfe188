#pragma once

// Ranks that trained on different data or settings would give a wrong model, or wait for each other
// for ever. Each of these joins the session to its ranks, after refusing any difference among them.

#include "train/fit.h"

namespace lamina {

/// Before a fit or a step, and again wherever the caller could have changed the model.
void agree_on_model(Session& session);

/// `settings` are the fit's, and `course` is where it stands after any checkpoint was read.
void agree_on_fit(const Fit& fit, Settings settings, const Course& course);

void agree_on_step(Session& session, const DataView& batch, double rate);

}  // namespace lamina
