#include "confined/proxy/grants.h"
