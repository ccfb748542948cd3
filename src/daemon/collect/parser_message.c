#include "daemon/collect/parser_message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Control;

bool parser_message_send(int socket, const ParserMessage *message, int fd)
{
    Control control = {.space = {0}};
    struct iovec data = {(void *)message, sizeof *message};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) == sizeof *message;
}

bool parser_message_receive(int socket, ParserMessage *message, int *fd)
{
    Control control = {.space = {0}};
    struct iovec data = {message, sizeof *message};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd) {
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC)) != sizeof *message)
        return false;
    if (fd && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    message->identity[sizeof message->identity - 1] = '\0';
    message->root[sizeof message->root - 1] = '\0';
    message->path[sizeof message->path - 1] = '\0';
    return true;
}
