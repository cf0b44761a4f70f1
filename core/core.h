#pragma once

// The library's public interface; see docs/library.md. cmake/Library.cmake lists the headers that are installed.

#include "core/analysis/compare/compare.h"
#include "core/analysis/explain/explain.h"
#include "core/analysis/explain/suspect.h"
#include "core/analysis/statistics.h"
#include "core/convert/converter.h"
#include "core/convert/target.h"
#include "core/io/constant_use.h"
#include "core/io/input.h"
#include "core/io/open.h"
#include "core/io/tensor_writer.h"
#include "core/layout/catalog.h"
#include "core/tensor/dtype_names.h"
