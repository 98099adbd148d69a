#include "accuracy/estimate.h"

#include <math.h>

void ratio_add(Ratio *ratio, double top, double bottom) {
    ratio->count++;
    ratio->top += top;
    ratio->bottom += bottom;
    ratio->top_squared += top * top;
    ratio->product += top * bottom;
    ratio->bottom_squared += bottom * bottom;
}

/* The 97.5% point of Student's distribution, within 3%. */
static double student_factor(double freedom) {
    return freedom < 2 ? 12.71 : 1.96 + 2.4 / freedom + 4.4 / (freedom * freedom);
}

Estimate ratio_estimate(const Ratio *ratio) {
    double value = ratio->top == 0 ? 0 : ratio->top / ratio->bottom, count = ratio->count;
    if (count < 2 || !isfinite(value) || ratio->bottom == 0) return (Estimate){value, NAN, NAN};
    double residue = ratio->top_squared - 2 * value * ratio->product + value * value * ratio->bottom_squared;
    double margin = student_factor(count - 1) * sqrt(fmax(residue, 0) * count / (count - 1)) / ratio->bottom;
    return (Estimate){value, value - margin, value + margin};
}
