/* Weights to int8, with a scale for each output channel.
 *
 * Inputs are correlated, so the error of rounding one weight can be offset in those that are rounded after
 * it. With L L' the covariance of the inputs, errors e add |L' e|^2 to a sum's variance; going from the last
 * weight to the first, each is rounded so that its own term of that is least. What the errors add on average
 * is then taken out of the bias. */
#pragma once

#include "quant/observe.h"

/* Rounds each integer layer, and frees its moments. */
Status round_weights(const Observations *observations);
