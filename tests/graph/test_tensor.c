/* Converting tensors, and broadcasting one way. */
#include "graph/tensor.h"
#include "support.h"

static void casting_floats_truncates_into_new_data(void **state) {
    (void)state;
    Region region = {0};
    float given[] = {1.9f, -2.9f, 300};
    Tensor tensor = {INGOT_FLOAT32, {1, {3}}, given};
    assert_ok(tensor_cast(&region, INGOT_FLOAT32, &tensor));
    assert_ptr_equal(tensor.data, given);
    assert_ok(tensor_cast(&region, INGOT_INT16, &tensor));
    assert_int_equal(tensor.type, INGOT_INT16);
    assert_memory_equal(tensor.data, ((int16_t[]){1, -2, 300}), 3 * sizeof(int16_t));
    assert_true(given[0] == 1.9f);
    region_free(&region);
}

static void casting_keeps_integers_that_a_double_would_round(void **state) {
    (void)state;
    Region region = {0};
    int64_t given = ((int64_t)1 << 53) + 1;
    Tensor tensor = {.type = INGOT_INT64, .data = &given};
    assert_ok(tensor_cast(&region, INGOT_UINT64, &tensor));
    assert_int_equal(*(uint64_t *)tensor.data, given);
    region_free(&region);
}

static void broadcasting_to_a_shape_never_enlarges_it(void **state) {
    (void)state;
    const Shape target = {3, {2, 1, 4}};
    assert_true(shape_broadcasts_to(&(Shape){0}, &target));
    assert_true(shape_broadcasts_to(&(Shape){2, {1, 4}}, &target));
    assert_false(shape_broadcasts_to(&(Shape){2, {3, 4}}, &target));
    assert_false(shape_broadcasts_to(&(Shape){4, {1, 2, 1, 4}}, &target));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(casting_floats_truncates_into_new_data),
        cmocka_unit_test(casting_keeps_integers_that_a_double_would_round),
        cmocka_unit_test(broadcasting_to_a_shape_never_enlarges_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
