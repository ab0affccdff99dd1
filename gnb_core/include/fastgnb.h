/* The C interface to a fastgnb.Predictor. There is no library to link with.
 *
 * Predicting needs no GIL, allocates nothing, and is safe from any number of threads.
 * Include Python.h first to get fastgnb_from_object. See docs/embedding.md. */
#ifndef FASTGNB_H
#define FASTGNB_H

#include <stddef.h>
#include <stdint.h>

#define FASTGNB_API_VERSION 1
#define FASTGNB_CAPSULE_NAME "fastgnb.predictor"

#ifdef __cplusplus
extern "C" {
#endif

/* What the calls return. Later versions may add errors. */
enum {
    FASTGNB_OK = 0,
    FASTGNB_WRONG_ROW_LENGTH = 1,
    FASTGNB_WRONG_OUT_LENGTH = 2,
    FASTGNB_NOT_FINITE = 3,
    FASTGNB_NO_SUCH_LEVEL = 4,
    FASTGNB_LABELS_NOT_INTEGERS = 5
};

/* Valid for as long as its Python object lives. Later versions add fields only at the end. */
typedef struct fastgnb_predictor fastgnb_predictor;
struct fastgnb_predictor {
    /* The installed library serves headers from the first of these versions to the second. */
    int oldest_version, newest_version;
    ptrdiff_t n_features, n_classes;
    const int64_t *labels; /* one for each class, or NULL unless all are integers */
    /* For the functions below. */
    int (*predict_index)(const fastgnb_predictor *, const double *, ptrdiff_t, ptrdiff_t *);
    int (*predict_proba)(const fastgnb_predictor *, const double *, ptrdiff_t, double *, ptrdiff_t);
};

/* Write the position of the most probable class in `classes_`, for the row x of n values. */
static inline int fastgnb_predict_index(
    const fastgnb_predictor *predictor, const double *x, ptrdiff_t n, ptrdiff_t *index)
{
    return predictor->predict_index(predictor, x, n, index);
}

/* Write the label of the most probable class. The labels must be integers. */
static inline int fastgnb_predict(
    const fastgnb_predictor *predictor, const double *x, ptrdiff_t n, int64_t *label)
{
    ptrdiff_t index = 0;
    int status = predictor->labels ? fastgnb_predict_index(predictor, x, n, &index)
                                   : (int)FASTGNB_LABELS_NOT_INTEGERS;
    if (status == FASTGNB_OK)
        *label = predictor->labels[index];
    return status;
}

/* Write each class's probability to `out`, which has room for n_out values. */
static inline int fastgnb_predict_proba(
    const fastgnb_predictor *predictor, const double *x, ptrdiff_t n, double *out, ptrdiff_t n_out)
{
    return predictor->predict_proba(predictor, x, n, out, n_out);
}

/* A status in words. */
static inline const char *fastgnb_message(int status)
{
    switch (status) {
    case FASTGNB_OK:
        return "No error.";
    case FASTGNB_WRONG_ROW_LENGTH:
        return "The row must have one value for each feature.";
    case FASTGNB_WRONG_OUT_LENGTH:
        return "out must have one value for each class.";
    case FASTGNB_NOT_FINITE:
        return "The row contains infinity, or NaN in a model without missing='ignore'.";
    case FASTGNB_NO_SUCH_LEVEL:
        return "A text level must be given as its position in categories_, or as -1 if unseen.";
    case FASTGNB_LABELS_NOT_INTEGERS:
        return "The labels are not integers: use fastgnb_predict_index.";
    default:
        return "An error that this version of fastgnb.h does not know.";
    }
}

#ifdef Py_PYTHON_H
/* The interface of a fastgnb.Predictor, or NULL with an exception set. Needs the GIL.
 * Keep a reference to `object` for as long as the result is in use. */
static inline const fastgnb_predictor *fastgnb_from_object(PyObject *object)
{
    const fastgnb_predictor *predictor = NULL;
    PyObject *capsule = PyObject_GetAttrString(object, "__fastgnb_predictor__");
    if (capsule == NULL && !PyErr_ExceptionMatches(PyExc_AttributeError))
        return NULL;
    PyErr_Clear();
    if (PyCapsule_IsValid(capsule, FASTGNB_CAPSULE_NAME))
        predictor = (const fastgnb_predictor *)PyCapsule_GetPointer(capsule, FASTGNB_CAPSULE_NAME);
    Py_XDECREF(capsule);
    if (predictor == NULL) {
        PyErr_Format(PyExc_TypeError, "Expected the result of model.predictor(), not a %S.",
                     (PyObject *)Py_TYPE(object));
    } else if (FASTGNB_API_VERSION < predictor->oldest_version
               || FASTGNB_API_VERSION > predictor->newest_version) {
        PyErr_Format(PyExc_ImportError,
                     "This module was built with version %d of fastgnb.h, but the installed "
                     "fastgnb serves versions %d to %d: rebuild the module.",
                     FASTGNB_API_VERSION, predictor->oldest_version, predictor->newest_version);
        predictor = NULL;
    }
    return predictor;
}
#endif

#ifdef __cplusplus
}
#endif
#endif
