#include "pullback/codegen/code.h"

#include "pullback/core/text.h"

namespace pullback::detail {

std::string Code::fresh_name() const { return *prefix_ + "v" + std::to_string((*names_)++); }

void Code::line(std::string_view pattern, std::initializer_list<ir::Field> fields) {
  lines += "  ";
  ir::append(lines, pattern, fields);
}

std::string Code::define(std::string_view pattern, std::initializer_list<ir::Field> fields) {
  std::string name = "%" + fresh_name();
  lines += "  " + name + " = ";
  ir::append(lines, pattern, fields);
  return name;
}

void Code::report(ir::Access access, const std::string& address, DType dtype, int lanes) {
  if (const std::string_view hook = ir::sanitizer_hook(access); !hook.empty()) {
    line("call void $f(ptr $p, i64 $n)",
         {{'f', hook}, {'p', address}, {'n', text(size_of(dtype) * lanes)}});
  }
}

std::string Code::load(const std::string& address, DType dtype, int lanes) {
  report(ir::Access::load, address, dtype, lanes);
  const std::string type = ir::stored_type(dtype, lanes);
  const std::string loaded = define("load $S, ptr $p, align 1", {{'S', type}, {'p', address}});
  return dtype == DType::boolean
             ? define("icmp ne $S $a, zeroinitializer", {{'S', type}, {'a', loaded}})
             : loaded;
}

void Code::store(const std::string& address, std::string value, DType dtype, int lanes) {
  const std::string type = ir::stored_type(dtype, lanes);
  if (dtype == DType::boolean) {
    value = define("zext $M $a to $S", {{'M', ir::type(dtype, lanes)}, {'a', value}, {'S', type}});
  }
  report(ir::Access::store, address, dtype, lanes);
  line("store $S $a, ptr $p, align 1", {{'S', type}, {'a', value}, {'p', address}});
  // The time of LLVM's scheduler is quadratic in the stores between fences. This one emits nothing.
  if (++stores_ % stores_between_fences == 0) {
    line(R"(fence syncscope("singlethread") seq_cst)");
  }
}

std::string Code::splat(const std::string& value, DType dtype, int lanes) {
  if (lanes == 1) {
    return value;
  }
  const std::string type = ir::type(dtype, lanes);
  const std::string first = insert("poison", value, dtype, lanes, 0);
  return define("shufflevector $T $a, $T poison, $I zeroinitializer",
                {{'T', type}, {'a', first}, {'I', ir::type(DType::int32, lanes)}});
}

std::string Code::extract(const std::string& pack, DType dtype, int lanes, int lane) {
  return lanes == 1 ? pack
                    : define("extractelement $T $a, i64 $l",
                             {{'T', ir::type(dtype, lanes)}, {'a', pack}, {'l', text(lane)}});
}

std::string Code::insert(const std::string& pack, const std::string& value, DType dtype, int lanes,
                         int lane) {
  return lanes == 1 ? value
                    : define("insertelement $T $p, $E $a, i64 $l", {{'T', ir::type(dtype, lanes)},
                                                                    {'p', pack},
                                                                    {'E', ir::type(dtype, 1)},
                                                                    {'a', value},
                                                                    {'l', text(lane)}});
}

std::string Code::any_lane(const std::string& mask, int lanes) {
  if (lanes == 1) {
    return mask;
  }
  const std::string bits =
      define("bitcast $M $m to i$W",
             {{'M', ir::type(DType::boolean, lanes)}, {'m', mask}, {'W', text(lanes)}});
  return define("icmp ne i$W $b, 0", {{'W', text(lanes)}, {'b', bits}});
}

std::string Code::replace_rare(const std::string& usual, const std::string& rare,
                               const std::string& call, DType dtype, int lanes) {
  const std::string name = fresh_name();
  line(R"(br label %$n.test
$n.test:
  br i1 $a, label %$n.rare, label %$n.joined, $U
$n.rare:
  %$n.library = $c
  %$n.mixed = select $M $m, $T %$n.library, $T $u
  br label %$n.joined
$n.joined:
  %$n = phi $T [$u, %$n.test], [%$n.mixed, %$n.rare])",
       {{'n', name},
        {'a', any_lane(rare, lanes)},
        {'m', rare},
        {'u', usual},
        {'c', call},
        {'U', unlikely},
        {'T', ir::type(dtype, lanes)},
        {'M', ir::type(DType::boolean, lanes)}});
  return "%" + name;
}

std::string Code::apply(const ScalarProgram::Step& step, DType operands, int lanes,
                        const std::array<std::string, 3>& values) {
  return define(ir::instruction(step.primitive, operands, step.dtype),
                {{'a', values[0]},
                 {'b', values[1]},
                 {'c', values[2]},
                 {'1', ir::constant({.dtype = operands, .bits = ~std::uint64_t{0}}, lanes)},
                 {'T', ir::type(operands, lanes)},
                 {'R', ir::type(step.dtype, lanes)},
                 {'M', ir::type(DType::boolean, lanes)}});
}

}  // namespace pullback::detail
