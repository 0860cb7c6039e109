#pragma once

#include "host/placement/placement.h"
