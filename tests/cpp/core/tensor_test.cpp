#include "pullback/core/tensor.h"

#include <gtest/gtest.h>

namespace pullback {
namespace {

TEST(Tensor, IsUniqueWhileNoOtherHandleOrViewReachesItsStorage) {
  Tensor first = Tensor::zeros(DType::float64, {6});
  EXPECT_TRUE(first.is_unique());
  Tensor matrix = first.reshaped({2, 3});
  EXPECT_FALSE(first.is_unique());
  EXPECT_FALSE(matrix.is_unique());
  first = {};
  EXPECT_TRUE(matrix.is_unique());

  const Tensor row = matrix.view({3}, {1}, 3);
  EXPECT_FALSE(matrix.is_unique());
  EXPECT_FALSE(row.is_unique());
  matrix = row;
  EXPECT_FALSE(row.is_unique());
  matrix = {};
  EXPECT_TRUE(row.is_unique());
  EXPECT_EQ(row.item<double>(), 0);
}

TEST(Tensor, WhatItOwnsLivesAsLongAsAnyView) {
  Tensor first = Tensor::scalar(1.0).owning(std::make_shared<int>(7));
  EXPECT_FALSE(first.is_unique());
  Tensor view = first.reshaped({1});
  const std::weak_ptr<const void> owned = view.owned();
  first = {};
  EXPECT_FALSE(owned.expired());
  EXPECT_EQ(view.item<double>(), 1);
  EXPECT_EQ(view.copy().owned(), nullptr);
  view = {};
  EXPECT_TRUE(owned.expired());
}

}  // namespace
}  // namespace pullback
