// What ethtool's queries store is replayed.
#include "check.h"
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

static void ask(uint32_t command, uint32_t second, uint32_t third) {
    uint32_t words[128];
    memset(words, 0, sizeof words);
    memset(words + 16, '?', sizeof words - 64);
    words[0] = command, words[1] = second, words[2] = third;
    struct ifreq request = {.ifr_name = "lo", .ifr_data = (char *)words};
    int result = ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCETHTOOL, &request);
    CHECK(result == 0 || command != ETHTOOL_GLINK);
    printf("%#x gives %d and %lx\n", command, result ? errno : 0, hash(words, sizeof words));
}

int main(void) {
    const int plain[] = {ETHTOOL_GSET, ETHTOOL_GDRVINFO, ETHTOOL_GLINK, ETHTOOL_GTSO, ETHTOOL_GFLAGS,
                         ETHTOOL_GCHANNELS, ETHTOOL_GET_TS_INFO, ETHTOOL_GLINKSETTINGS};
    for (int i = 0; i < LENGTH(plain); i++) ask(plain[i], 0, 0);
    ask(ETHTOOL_GPERMADDR, 32, 0);
    ask(ETHTOOL_GFEATURES, 0, 0);
    ask(ETHTOOL_GFEATURES, 8, 0);
    ask(ETHTOOL_GSSET_INFO, 0, 1 << ETH_SS_FEATURES | 1 << ETH_SS_RSS_HASH_FUNCS);
}
