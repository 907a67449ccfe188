#pragma once

/// Marks what liblamina.so exports. Everything else in it is hidden.
#define LAMINA_API __attribute__((visibility("default")))
