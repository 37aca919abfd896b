// The value and gradient of a weighted sum of squares, by the adjoint of CVODES with KLU.
// in_sundials.py generates model.c, whose functions take (t, y, p, y_bar), and defines WORK.

#include <cvodes/cvodes.h>
#include <nvector/nvector_serial.h>
#include <stdlib.h>
#include <string.h>
#include <sunlinsol/sunlinsol_klu.h>
#include <sunmatrix/sunmatrix_sparse.h>

#include "model.c"

// A failure ends the process, so nothing is freed on the way out.
#define CHECK(call) \
  if ((call) < 0)   \
  return __LINE__

enum { most_steps = 1000000, steps_per_checkpoint = 1000, amd_ordering = 0 };

typedef int Generated(const double**, double**, casadi_int*, double*, int);

static int evaluate(Generated* f, double t, N_Vector y, void* p, N_Vector y_bar, double* out) {
  static const double* inputs[WORK];
  static double* outputs[WORK];
  static casadi_int integers[WORK];
  static double reals[WORK];
  inputs[0] = &t;
  inputs[1] = NV_DATA_S(y);
  inputs[2] = p;
  inputs[3] = y_bar ? NV_DATA_S(y_bar) : NULL;
  outputs[0] = out;
  return f(inputs, outputs, integers, reals, 0);
}

// CVODES clears a matrix's pattern with its values. CasADi's is the shape, starts and rows.
static double* with_pattern(SUNMatrix matrix, const casadi_int* pattern) {
  const casadi_int size = pattern[1];
  const casadi_int* starts = pattern + 2;
  const casadi_int* rows = starts + size + 1;
  for (casadi_int i = 0; i <= size; ++i) {
    SM_INDEXPTRS_S(matrix)[i] = starts[i];
  }
  for (casadi_int i = 0; i < starts[size]; ++i) {
    SM_INDEXVALS_S(matrix)[i] = rows[i];
  }
  return SM_DATA_S(matrix);
}

static int on_slopes(double t, N_Vector y, N_Vector out, void* p) {
  return evaluate(model_slopes, t, y, p, NULL, NV_DATA_S(out));
}

static int on_adjoint_slopes(double t, N_Vector y, N_Vector y_bar, N_Vector out, void* p) {
  return evaluate(adjoint_slopes, t, y, p, y_bar, NV_DATA_S(out));
}

static int on_gradient_slopes(double t, N_Vector y, N_Vector y_bar, N_Vector out, void* p) {
  return evaluate(gradient_slopes, t, y, p, y_bar, NV_DATA_S(out));
}

static int on_jacobian(double t, N_Vector y, N_Vector slopes, SUNMatrix out, void* p,
                       N_Vector spare1, N_Vector spare2, N_Vector spare3) {
  double* values = with_pattern(out, model_jacobian_sparsity_out(0));
  return evaluate(model_jacobian, t, y, p, NULL, values);
}

static int on_adjoint_jacobian(double t, N_Vector y, N_Vector y_bar, N_Vector slopes, SUNMatrix out,
                               void* p, N_Vector spare1, N_Vector spare2, N_Vector spare3) {
  double* values = with_pattern(out, adjoint_jacobian_sparsity_out(0));
  return evaluate(adjoint_jacobian, t, y, p, NULL, values);
}

typedef struct {
  SUNMatrix matrix;
  SUNLinearSolver solver;
} Klu;

static Klu new_klu(N_Vector y, SUNContext context) {
  const sunindextype size = NV_LENGTH_S(y);
  const sunindextype entries = model_jacobian_sparsity_out(0)[2 + size];
  SUNMatrix matrix = SUNSparseMatrix(size, size, entries, CSC_MAT, context);
  SUNLinearSolver solver = SUNLinSol_KLU(y, matrix, context);
  SUNLinSol_KLUSetOrdering(solver, amd_ordering);
  return (Klu){matrix, solver};
}

static void free_klu(Klu klu) {
  SUNLinSolFree(klu.solver);
  SUNMatDestroy(klu.matrix);
}

// Writes the value to `result`, and then the gradient in log p. Returns 0, or the line that failed.
int value_and_gradient(double rtol, double atol, int parameters, int states, int times, double* p,
                       const double* y0, const double* ts, const double* weight,
                       const double* centre, double* result) {
  SUNContext context;
  CHECK(SUNContext_Create(SUN_COMM_NULL, &context));
  N_Vector y = N_VNew_Serial(states, context);
  memcpy(NV_DATA_S(y), y0, states * sizeof(double));
  const Klu forward = new_klu(y, context);
  void* cvodes = CVodeCreate(CV_BDF, context);
  CHECK(CVodeInit(cvodes, on_slopes, ts[0], y));
  CHECK(CVodeSetUserData(cvodes, p));
  CHECK(CVodeSStolerances(cvodes, rtol, atol));
  CHECK(CVodeSetMaxNumSteps(cvodes, most_steps));
  CHECK(CVodeSetLinearSolver(cvodes, forward.solver, forward.matrix));
  CHECK(CVodeSetJacFn(cvodes, on_jacobian));
  CHECK(CVodeAdjInit(cvodes, steps_per_checkpoint, CV_HERMITE));

  double (*seeds)[states] = malloc(times * sizeof *seeds);
  double reached;
  int checkpoints;
  result[0] = 0;
  for (int k = 0; k < times; ++k) {
    if (k > 0) {
      CHECK(CVodeF(cvodes, ts[k], y, &reached, CV_NORMAL, &checkpoints));
    }
    for (int i = 0; i < states; ++i) {
      const double offset = NV_Ith_S(y, i) - centre[i];
      result[0] += weight[i] * offset * offset;
      seeds[k][i] = 2 * weight[i] * offset;
    }
  }

  N_Vector y_bar = N_VClone(y);
  memcpy(NV_DATA_S(y_bar), seeds[times - 1], sizeof *seeds);
  N_Vector gradient = N_VMake_Serial(parameters, result + 1, context);
  N_VConst(0, gradient);
  const Klu backward = new_klu(y, context);
  int adjoint;
  CHECK(CVodeCreateB(cvodes, CV_BDF, &adjoint));
  CHECK(CVodeInitB(cvodes, adjoint, on_adjoint_slopes, ts[times - 1], y_bar));
  CHECK(CVodeSetUserDataB(cvodes, adjoint, p));
  CHECK(CVodeSStolerancesB(cvodes, adjoint, rtol, rtol));
  CHECK(CVodeSetMaxNumStepsB(cvodes, adjoint, most_steps));
  CHECK(CVodeSetLinearSolverB(cvodes, adjoint, backward.solver, backward.matrix));
  CHECK(CVodeSetJacFnB(cvodes, adjoint, on_adjoint_jacobian));
  CHECK(CVodeQuadInitB(cvodes, adjoint, on_gradient_slopes, gradient));
  CHECK(CVodeQuadSStolerancesB(cvodes, adjoint, rtol, rtol));
  CHECK(CVodeSetQuadErrConB(cvodes, adjoint, SUNTRUE));
  for (int k = times - 2; k >= 0; --k) {
    CHECK(CVodeB(cvodes, ts[k], CV_NORMAL));
    CHECK(CVodeGetB(cvodes, adjoint, &reached, y_bar));
    CHECK(CVodeGetQuadB(cvodes, adjoint, &reached, gradient));
    if (k > 0) {  // The adjoint jumps at each output, so the method starts afresh.
      for (int i = 0; i < states; ++i) {
        NV_Ith_S(y_bar, i) += seeds[k][i];
      }
      CHECK(CVodeReInitB(cvodes, adjoint, ts[k], y_bar));
      CHECK(CVodeQuadReInitB(cvodes, adjoint, gradient));
    }
  }

  CVodeFree(&cvodes);
  free_klu(forward);
  free_klu(backward);
  N_VDestroy(y);
  N_VDestroy(y_bar);
  N_VDestroy(gradient);
  free(seeds);
  CHECK(SUNContext_Free(&context));
  return 0;
}
