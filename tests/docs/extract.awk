# Turns the ```cpp blocks of Markdown files into one C++ file.
#
# A block that starts with #include is file-scope code. Any other is the body of a function that has
# `context`, `stream`, and the parameters of a "<!-- given: ... -->" line just before its fence.
BEGIN { print "#include \"belay/tests/docs/prelude.h\"" }

inside && /^```/ {
  body = body (whole ? "}\n" : "}\nreturn {};\n}}\n")
  inside = 0
  next
}
inside && first {
  whole = /^#include/
  body = body "namespace block_" ++blocks " {\n"
  if (!whole) {
    body = body "belay::Result<> run(belay::Context& context, belay::Stream& stream" given ") {\n{\n"
  }
  body = body "#line " FNR " \"" FILENAME "\"\n"
  first = 0
}
inside && /^#include/ { print; body = body "\n"; next }
inside { body = body $0 "\n"; next }

/^```cpp/ { inside = first = 1; next }
{ given = sub(/^<!-- given: /, ", ") && sub(/ -->$/, "") ? $0 : "" }

END { printf "%s", body; exit blocks == 0 }
