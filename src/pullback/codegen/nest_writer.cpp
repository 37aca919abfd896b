// The loops, totals and writes of a nest in LLVM text.
#include "pullback/codegen/nest_writer.h"

#include <utility>

#include "pullback/core/text.h"
#include "pullback/ir/procedure.h"

namespace pullback::detail {
namespace {

class NestWriter {
 public:
  // `roots` are those of the nest and then its extents, in the expanded `program`.
  NestWriter(const Nest& nest, ScalarProgram& program, std::vector<Scalar> roots, Callee callee,
             const NestNames& names, Module& module)
      : nest_(nest),
        program_(program),
        roots_(std::move(roots)),
        prefix_(names.prefix),
        values_(nest, program, callee, names, module),
        lanes_(values_.lanes()),
        innermost_(static_cast<int>(nest.loops.size())),
        heads_(innermost_ + 1),
        tails_(innermost_ + 1, values_.new_code()) {}

  NestText write() && {
    values_.prepare(roots_);
    for (int loop = 0; loop < innermost_; ++loop) {
      write_index(loop);
    }
    for (int k = 0; k < std::ssize(nest_.writes); ++k) {
      nest_.writes[k].fold == Fold::none ? write_element(k) : write_fold(k);
    }
    auto flag = roots_.begin() + 2 * std::ssize(nest_.writes);
    for (const Trouble trouble : {check_failed, product_spoiled}) {
      if ((trouble == check_failed ? nest_.failed : nest_.spoiled).program != nullptr) {
        const std::int32_t id = (flag++)->id;
        const bool varies = values_.varies(id);
        report(trouble, varies ? values_.pack(id) : values_.lane(id, 0), varies ? lanes_ : 1,
               tails_[values_.depth(id)]);
      }
    }
    for (const Nest::Prefetch& prefetch : nest_.prefetches) {
      const std::int32_t offset = (flag++)->id;
      const std::string address = values_.address(prefetch.buffer, prefetch.dtype, offset, 0);
      values_.code(values_.depth(offset))
          .line("call void @llvm.prefetch(ptr $p, i32 0, i32 3, i32 1)", {{'p', address}});
    }
    return {values_.allocas(), assembled(), std::ssize(program_.steps())};
  }

 private:
  [[nodiscard]] std::string name(std::string_view stem, int number) const {
    return text(prefix_, stem, number);
  }
  [[nodiscard]] Scalar extent(int loop) const { return roots_.end()[loop - innermost_]; }

  [[nodiscard]] bool is_one_pass(int loop) const {
    return program_.literal_value(extent(loop)) == nest_.loops[loop].step;
  }

  [[nodiscard]] bool may_overlap(int loop) const {
    const std::optional<double> length = program_.literal_value(extent(loop));
    const int step = nest_.loops[loop].step;
    return step > 1 && (!length || static_cast<std::int64_t>(*length) % step != 0);
  }

  // `count` goes up by steps, and `i` is that, moved back in the last pass.
  void write_index(int loop) {
    const std::string last = values_.code(0).define(
        "sub i64 $n, $s",
        {{'n', values_.lane(extent(loop).id, 0)}, {'s', text(nest_.loops[loop].step)}});
    const auto add = [&](std::string& to, std::string_view pattern) {
      ir::append(
          to, pattern,
          {{'p', prefix_}, {'k', text(loop)}, {'l', last}, {'s', text(nest_.loops[loop].step)}});
    };
    Ends& ends = heads_[loop + 1];
    if (is_one_pass(loop)) {
      add(ends.index, "  %$pi$k = add i64 0, 0");
      return;
    }
    add(ends.phis, "  %$pcount$k = phi i64 [0, %$pbefore$k], [%$pnext$k, %$platch$k]");
    add(ends.index, may_overlap(loop) ? "  %$pi$k = call i64 @llvm.smin(i64 %$pcount$k, i64 $l)"
                                      : "  %$pi$k = add i64 %$pcount$k, 0");
    add(ends.latch, R"(  br label %$platch$k
$platch$k:
  %$pnext$k = add nuw nsw i64 %$pcount$k, $s
  %$pmore$k = icmp slt i64 %$pcount$k, $l
  br i1 %$pmore$k, label %$ploop$k, label %$pafter$k
$pafter$k:)");
  }

  void write_element(int k) {
    const Scalar offset = roots_[2 * k];
    const Scalar value = roots_[2 * k + 1];
    Code& code = tails_[innermost_];
    const int buffer = nest_.writes[k].buffer;
    if (values_.pace(offset.id).is_unit()) {
      values_.store(buffer, values_.pack(value.id), value.dtype(), offset.id, 0, lanes_, code);
      return;
    }
    for (int lane = 0; lane < lanes_; ++lane) {
      values_.store(buffer, values_.lane(value.id, lane), value.dtype(), offset.id, lane, 1, code);
    }
  }

  void write_fold(int k) {
    const Nest::Write& write = nest_.writes[k];
    const Scalar offset = roots_[2 * k];
    const DType dtype = roots_[2 * k + 1].dtype();
    const int depth = values_.depth(offset.id);
    std::string total = keep_running(k, depth);
    Code& code = tails_[depth];
    if (write.is_watched) {
      report(product_spoiled,
             code.define("fcmp uno $T $a, $a", {{'T', ir::type(dtype, lanes_)}, {'a', total}}),
             lanes_, code);
    }
    const auto put = [&](std::string value, int lane, int lanes) {
      if (!write.is_whole) {
        const std::string old = values_.load(write.buffer, dtype, offset.id, lane, lanes, code);
        value = fold(write.fold, {old, value}, dtype, lanes, code);
      }
      values_.store(write.buffer, value, dtype, offset.id, lane, lanes, code);
    };
    if (!values_.varies(offset.id)) {
      put(fold_lanes(write.fold, std::move(total), dtype, code), 0, 1);
    } else if (values_.pace(offset.id).is_unit()) {
      put(total, 0, lanes_);
    } else {
      for (int lane = 0; lane < lanes_; ++lane) {
        put(code.extract(total, dtype, lanes_, lane), lane, 1);
      }
    }
  }

  // Carries a total through the loops below `depth`, and returns it as they leave it.
  std::string keep_running(int k, int depth) {
    const Nest::Write& write = nest_.writes[k];
    const Scalar value = roots_[2 * k + 1];
    const std::string type = ir::type(value.dtype(), lanes_);
    const std::string running = "%" + name("total", k);
    std::string next = values_.pack(value.id);
    const bool repeats_whole = write.is_whole && values_.varies(roots_[2 * k].id);
    if (write.fold == Fold::add && lanes_ > 1 && may_overlap(nest_.lane_loop) && !repeats_whole) {
      next = values_.code(innermost_)
                 .define("select $M $m, $T $a, $T $b", {{'M', ir::type(DType::boolean, lanes_)},
                                                        {'m', new_lanes(value.dtype())},
                                                        {'T', type},
                                                        {'a', next},
                                                        {'b', running}});
    }
    ScalarProgram literals;
    const Scalar first =
        (write.is_whole ? empty_total : neutral)(literals, write.fold, value.dtype());
    std::string outer = ir::constant(literals.steps()[first.id], lanes_);
    for (int loop = depth; loop < innermost_; ++loop) {
      if (!is_one_pass(loop)) {
        const std::string own = text(running, ".", loop);
        ir::append(heads_[loop + 1].phis, "  $r = phi $T [$a, %$pbefore$k], [$b, %$platch$k]",
                   {{'r', own},
                    {'T', type},
                    {'a', std::exchange(outer, own)},
                    {'b', next},
                    {'p', prefix_},
                    {'k', text(loop)}});
      }
    }
    heads_[innermost_].index +=
        text("  ", running, " = bitcast ", type, " ", outer, " to ", type, "\n");
    return next;
  }

  // Those that no earlier pass has covered. The mask is as wide as what it selects.
  std::string new_lanes(DType selected) {
    const DType dtype = size_of(selected) == 8 ? DType::int64 : DType::int32;
    std::string& mask = new_lanes_[dtype == DType::int64 ? 1 : 0];
    if (mask.empty()) {
      Code& code = values_.code(nest_.lane_loop + 1);
      std::string covered = code.define("sub i64 %$a, %$b", {{'a', name("count", nest_.lane_loop)},
                                                             {'b', name("i", nest_.lane_loop)}});
      if (dtype == DType::int32) {
        covered = code.define("trunc i64 $a to i32", {{'a', covered}});
      }
      mask = code.define("icmp sgt $T $a, $b", {{'T', ir::type(dtype, lanes_)},
                                                {'a', ir::counting(dtype, 1, lanes_)},
                                                {'b', code.splat(covered, dtype, lanes_)}});
    }
    return mask;
  }

  static std::string fold(Fold how, const std::array<std::string, 2>& terms, DType dtype, int lanes,
                          Code& code) {
    const auto& [a, b] = terms;
    const auto test = [&](Primitive primitive, const std::string& x, const std::string& y) {
      return code.apply({primitive, DType::boolean}, dtype, lanes, {x, y});
    };
    if (how == Fold::add) {
      return code.apply({Primitive::add, dtype}, dtype, lanes, {a, b});
    }
    const std::string stays = code.apply(
        {Primitive::bit_or, DType::boolean}, DType::boolean, lanes,
        {how == Fold::maximum ? test(Primitive::less, b, a) : test(Primitive::less, a, b),
         test(Primitive::not_equal, a, a)});
    return code.apply({Primitive::select, dtype}, dtype, lanes, {stays, a, b});
  }

  std::string fold_lanes(Fold how, std::string pack, DType dtype, Code& code) const {
    for (int lanes = lanes_; lanes > 1; lanes /= 2) {
      const auto half = [&](int first) {
        return lanes == 2 ? code.extract(pack, dtype, lanes, first)
                          : code.define("shufflevector $T $a, $T poison, $I $m",
                                        {{'T', ir::type(dtype, lanes)},
                                         {'a', pack},
                                         {'I', ir::type(DType::int32, lanes / 2)},
                                         {'m', ir::counting(DType::int32, first, lanes / 2)}});
      };
      pack = fold(how, {half(0), half(lanes / 2)}, dtype, lanes / 2, code);
    }
    return pack;
  }

  static void report(Trouble trouble, const std::string& mask, int lanes, Code& code) {
    code.line(R"(br i1 $a, label %$n.trouble, label %$n.fine, $U
$n.trouble:
  %$n.old = load i64, ptr %frame
  %$n.new = or i64 %$n.old, $t
  store i64 %$n.new, ptr %frame
  br label %$n.fine
$n.fine:)",
              {{'a', code.any_lane(mask, lanes)},
               {'n', code.fresh_name()},
               {'t', text(int{trouble})},
               {'U', unlikely}});
  }

  std::string assembled() {
    std::string lines = heads_[0].index + values_.code(0).lines;
    for (int loop = 0; loop < innermost_; ++loop) {
      if (!is_one_pass(loop)) {
        ir::append(lines, "  br label %$pbefore$k\n$pbefore$k:\n  br label %$ploop$k\n$ploop$k:",
                   {{'p', prefix_}, {'k', text(loop)}});
      }
      lines += heads_[loop + 1].phis + heads_[loop + 1].index + values_.code(loop + 1).lines;
    }
    for (int depth = innermost_; depth >= 0; --depth) {
      lines += tails_[depth].lines + heads_[depth].latch;
    }
    return lines;
  }

  // What surrounds the code of a loop.
  struct Ends {
    std::string phis;
    std::string index;
    std::string latch;
  };

  const Nest& nest_;
  const ScalarProgram& program_;
  std::vector<Scalar> roots_;
  const std::string& prefix_;
  PackWriter values_;
  int lanes_;
  int innermost_;
  std::vector<Ends> heads_;  // By depth, as are the tails, which follow the loops inside.
  std::vector<Code> tails_;
  std::array<std::string, 2> new_lanes_;
};

}  // namespace

NestText write_nest(const Nest& nest, const NestNames& names, Module& module) {
  std::vector<Scalar> roots = roots_of(nest);
  for (const Nest::Loop& loop : nest.loops) {
    roots.push_back(loop.extent);
  }
  ScalarProgram expanded;
  int own = most_expansions;
  const Callee callee = expand(nest.program, nest.plain_products, expanded, roots,
                               nest.loops.empty() ? module.straight_expansions : own);
  return NestWriter(nest, expanded, std::move(roots), callee, names, module).write();
}

}  // namespace pullback::detail
