#pragma once

#include <string_view>

#include "types/chunk.h"

namespace tailrace {

// Gives a file's column the type that the table declares, which is nullable throughout. Fields of
// structs match by name and missing ones are null; numbers may widen. Anything else fails, naming
// `column`.
ArrayPtr AdaptColumn(const ArrayPtr& array, const TypePtr& type, std::string_view column);

// The same values under a type that differs only in its fields' names and notes.
ArrayPtr Relabel(const ArrayPtr& array, const TypePtr& type);
// A nested type with other children; any other type as it is.
TypePtr WithChildren(const TypePtr& type, const Fields& children);

// `fields`, followed by those of `added` that it lacks, also inside structs, arrays and maps. Where
// types differ, the one in `fields` stays.
Fields MergeFields(Fields fields, const Fields& added);

}  // namespace tailrace
